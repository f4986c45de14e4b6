module.exports = {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' }, module: { type: 'commonjs' } }] },
  // Examples import the package by name; tests give them the source, so there is one copy of each module.
  moduleNameMapper: {
    '^loopwright$': '<rootDir>/src/index.ts',
    '^loopwright/(worker|client|workflows|testing|mcp|server)$': '<rootDir>/src/$1',
  },
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.ts',
  testTimeout: 60_000,
  // Most tests wait on servers and timers, so more files than cores can run at once.
  maxWorkers: 3,
  maxConcurrency: 10,
};

export { findTemporal } from './find-temporal';
export { type DevServer, type DevServerOptions, startDevServer } from './server';

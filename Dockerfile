# A worker, built from this checkout. Temporal's native module needs glibc, so Alpine will not do.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN npm run build
# Without the development list, what stays is the dependencies and the peers, at their locked versions.
RUN npm pkg delete devDependencies scripts.prepare && npm prune --ignore-scripts

FROM node:24-bookworm-slim
# The native module checks Temporal's TLS certificate against the system's roots.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY examples/bookstore examples/bookstore
ENV NODE_ENV=production
USER node
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["worker", "examples/bookstore/agents.ts", "--health", "8081"]

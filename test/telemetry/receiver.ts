import { once } from 'node:events';
import { createServer } from 'node:http';

const plain = (item) => ({
  ...item,
  attributes: Object.fromEntries((item.attributes ?? []).map(({ key, value }) => [key, Object.values(value)[0]])),
});

/** An OTLP/HTTP endpoint on loopback that keeps what the official exporters send it as JSON. */
export async function startReceiver() {
  const spans: any[] = [];
  const metrics = new Map<string, any[]>();
  const server = createServer(async (request, response) => {
    const { resourceSpans = [], resourceMetrics = [] } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    for (const scope of resourceSpans.flatMap((resource) => resource.scopeSpans)) spans.push(...scope.spans.map(plain));
    for (const scope of resourceMetrics.flatMap((resource) => resource.scopeMetrics)) {
      for (const { name, sum, histogram } of scope.metrics) metrics.set(name, (sum ?? histogram).dataPoints.map(plain));
    }
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    spans,
    /** The latest data points of each metric. */
    metrics,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as any).port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_TRACES_EXPORTER: 'otlp',
      OTEL_METRICS_EXPORTER: 'otlp',
      OTEL_LOGS_EXPORTER: 'none',
    },
    close: () => void server.close().closeAllConnections(),
  };
}

/** The names of a trace's spans, sorted and indented under their parents. */
export function outline(spans: any[], parent?: string): string[] {
  return spans
    .filter((span) => span.parentSpanId === parent)
    .sort((a, b) => a.name.localeCompare(b.name))
    .flatMap((span) => [span.name, ...outline(spans, span.spanId).map((line) => `  ${line}`)]);
}

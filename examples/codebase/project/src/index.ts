import { createServer, type IncomingMessage, type Server } from 'node:http';
import { authenticate, json, requireScope } from './middleware/auth';
import type { AuthOptions, Handler, Middleware, Request } from './middleware/auth';

interface Note {
  id: number;
  owner: string;
  text: string;
}

const MAX_NOTE_LENGTH = 10_000;
const MAX_BODY_BYTES = 64 * 1024;

/** Runs the middleware from left to right, and the handler last. */
function chain(middleware: Middleware[], handler: Handler): Handler {
  return middleware.reduceRight<Handler>((next, step) => (request) => step(request, next), handler);
}

/** The whole service as one function, so that tests need no socket. Notes are kept in memory. */
export function createApp(options: AuthOptions): Handler {
  const notes = new Map<number, Note>();
  let lastId = 0;

  const listNotes: Handler = ({ user }) => {
    const own = [...notes.values()].filter((note) => note.owner === user?.id);
    return json(200, own);
  };

  const addNote: Handler = ({ user, body = '' }) => {
    const text = body.trim();
    if (text === '' || text.length > MAX_NOTE_LENGTH) {
      return json(400, { error: 'bad_note', message: `A note has 1 to ${MAX_NOTE_LENGTH} characters.` });
    }
    const note = { id: ++lastId, owner: user?.id ?? '', text };
    notes.set(note.id, note);
    return json(201, note, { location: `/notes/${note.id}` });
  };

  const deleteNote: Handler = ({ user, path }) => {
    const note = notes.get(Number(path.split('/')[2]));
    // Someone else's note is reported as missing, so that ids cannot be probed.
    if (!note || note.owner !== user?.id) return json(404, { error: 'no_such_note' });
    notes.delete(note.id);
    return json(200, note);
  };

  const routes: [method: string, path: RegExp, handler: Handler][] = [
    ['GET', /^\/health$/, () => json(200, { status: 'up' })],
    ['GET', /^\/notes$/, chain([requireScope('notes:read')], listNotes)],
    ['POST', /^\/notes$/, chain([requireScope('notes:write')], addNote)],
    ['DELETE', /^\/notes\/\d+$/, chain([requireScope('notes:write')], deleteNote)],
  ];

  return chain([authenticate({ publicPaths: ['/health'], ...options })], (request) => {
    const route = routes.find(([method, path]) => method === request.method && path.test(request.path));
    return route ? route[2](request) : json(404, { error: 'no_such_route' });
  });
}

export function serve(app: Handler): Server {
  return createServer(async (incoming, outgoing) => {
    const request = await readRequest(incoming).catch(() => undefined);
    const { status, headers, body } = request ? app(request) : json(413, { error: 'body_too_large' });
    outgoing.writeHead(status, headers).end(JSON.stringify(body));
  });
}

async function readRequest(incoming: IncomingMessage): Promise<Request> {
  let body = '';
  for await (const chunk of incoming.setEncoding('utf8')) {
    body += chunk;
    if (body.length > MAX_BODY_BYTES) throw new Error('The body is too large.');
  }
  return {
    method: incoming.method ?? 'GET',
    path: (incoming.url ?? '/').split('?')[0],
    ip: incoming.socket.remoteAddress ?? 'unknown',
    headers: { authorization: incoming.headers.authorization },
    body,
  };
}

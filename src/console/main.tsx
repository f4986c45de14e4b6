import { render } from 'preact';
import { holdToken } from './api';
import { App } from './app';

/** A link may carry a token in its fragment, which browsers never send. It is taken out of the address at once. */
function takeToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return false;
  holdToken(token);
  history.replaceState(null, '', '#/');
  return true;
}

takeToken();
addEventListener('hashchange', () => takeToken() && location.reload());
render(<App />, document.body);

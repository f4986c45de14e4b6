/** The one object of a run that is overwritten. Nothing refers to it, and losing it loses nothing. */
export const LIVE_TEXT = 'live';

export interface LiveText {
  format: number;
  /** Differs for each attempt at a model call. */
  attempt: string;
  /** The step that this reply will complete. */
  step: number;
  text: string;
  state: 'open' | 'whole' | 'broken';
}

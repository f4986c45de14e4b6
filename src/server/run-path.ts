// A run's id as one segment of a path. URLs drop `.` and `..`, even when escaped, so those take a leading `~`.

export const toSegment = (id: string): string => encodeURIComponent(id.replace(/^(?=~*\.\.?$)/, '~'));

/** Takes the segment as the router has decoded it. */
export const fromSegment = (segment: string): string => segment.replace(/^~(?=~*\.\.?$)/, '');

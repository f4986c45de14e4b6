// All that comes from users, models and tools is shown through here, so that nothing in it can hide or reorder.
import { isRecord } from '../text';

/** Controls, direction marks, odd spaces and whatever else draws nothing. Captured, so that `split` keeps it. */
const UNSEEN = /((?:(?![ \n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])+)/gu;

const hex = (code = 0): string => code.toString(16).toUpperCase().padStart(4, '0');
const named = (unseen: string): string => Array.from(unseen, (one) => `U+${hex(one.codePointAt(0))}`).join(' ');

export function Text({ children }: { children: string }) {
  return (
    <bdi dir="ltr" class="text">
      {children.split(UNSEEN).map((part, index) =>
        index % 2 === 0 ? (
          part
        ) : (
          <mark class="unseen" title="An invisible character">
            {named(part)}
          </mark>
        ),
      )}
    </bdi>
  );
}

export const Code = ({ children }: { children: string }) => (
  <code>
    <Text>{children}</Text>
  </code>
);

/** For places that cannot hold markup. In JSON the escapes mean what they replace. */
export const escapeUnseen = (text: string): string =>
  text.replace(UNSEEN, (unseen) => unseen.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0))}`));

/** Looks at the strings themselves: JSON would already have escaped some of them. */
export const holdsUnseen = (value: unknown): boolean =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flat().some(holdsUnseen)
    : typeof value === 'string' && value.search(UNSEEN) >= 0;

/** A JSON value, whole. Each field has a row of its own, so no text can pose as another field. */
export function Value({ value }: { value: unknown }) {
  const fields = isRecord(value) || Array.isArray(value) ? Object.entries(value) : [];
  if (fields.length > 0) {
    return (
      <dl class="fields">
        {fields.map(([name, field]) => (
          <div>
            <dt>{Array.isArray(value) ? `[${name}]` : <Text>{name}</Text>}</dt>
            <dd>
              <Value value={field} />
            </dd>
          </div>
        ))}
      </dl>
    );
  }
  if (typeof value !== 'string') return <code class="literal">{JSON.stringify(value)}</code>;
  return (
    <code class="string">
      <Text>{value}</Text>
    </code>
  );
}

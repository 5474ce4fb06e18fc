/* Which names match what the user typed. */

/** What the report may have added to a frame's name. */
const NAME_ANNOTATION = /(?:_\[\w\])?(?: \(approximate\))?$/;

/** @param {string} name */
export function withoutAnnotation(name) {
    return name.replace(NAME_ANNOTATION, '');
}

/**
 * The search for this name and no other.
 * @param {string} name
 */
export function exactSearch(name) {
    return `"${name}"`;
}

/**
 * Whether `text` is the pieces in their order, with anything between them.
 * @param {string[]} pieces At least two.
 * @param {string} text
 */
function fitsPieces(pieces, text) {
    const last = pieces[pieces.length - 1];
    let position = pieces[0].length;
    for (const piece of pieces.slice(1, -1)) {
        const found = text.indexOf(piece, position);
        if (found < 0) {
            return false;
        }
        position = found + piece.length;
    }
    return (
        text.startsWith(pieces[0]) && text.endsWith(last) && position <= text.length - last.length
    );
}

/**
 * The ways to read a search, in the order in which they are tried.
 * @param {string} text
 * @returns {((name: string) => boolean)[]}
 */
function listReadings(text) {
    const ignoresCase = text === text.toLowerCase();
    /** @param {string} name */
    const fold = (name) => (ignoresCase ? name.toLowerCase() : name).replaceAll('/', '.');
    const folded = fold(text);
    if (/^".+"$/s.test(text)) {
        return [
            (name) => name === text.slice(1, -1),
            (name) => fold(withoutAnnotation(name)) === folded.slice(1, -1),
        ];
    }
    /** @type {((name: string) => boolean)[]} */
    const readings = [(name) => fold(name).includes(folded)];
    try {
        const expression = new RegExp(text, ignoresCase ? 'i' : '');
        // One that is too large fails only when it is first used.
        expression.test('');
        readings.push((name) => expression.test(name));
    } catch {
        // It is no regular expression, and the other readings remain.
    }
    if (text.includes('*')) {
        const pieces = folded.split('*');
        const anywhere = ['', ...pieces, ''];
        readings.unshift((name) => fitsPieces(pieces, fold(withoutAnnotation(name))));
        readings.push((name) => fitsPieces(anywhere, fold(name)));
    }
    return readings;
}

/**
 * By name: 1 if it matches, under the first reading of the text that matches anything.
 * @param {string} text
 * @param {string[]} names
 */
export function matchNames(text, names) {
    for (const matches of listReadings(text)) {
        const marks = Uint8Array.from(names, (name) => Number(matches(name)));
        if (marks.includes(1)) {
            return marks;
        }
    }
    return new Uint8Array(names.length);
}

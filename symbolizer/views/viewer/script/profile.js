/* Reads the data that page_data.c wrote, and whose layout page_data.h describes. */

import { tokenOf } from './format.js';

/**
 * @typedef {'flame' | 'tree' | 'table' | 'heatmap' | 'stalls'} ViewName
 * @typedef {'samples' | 'total'} Measure
 * @typedef {'count' | 'ns' | 'bytes'} Unit
 * @typedef {'light' | 'dark'} Theme
 * @typedef {{label: string, light: string[], dark: string[]}} FrameStyle
 * @typedef {{name: string, startMs: number, durationNs: number}} Run Any of them may be unknown.
 *
 * @typedef {object} ProfileEvent
 * @property {string} id As `-e` takes it.
 * @property {string} name As a heading gives it.
 * @property {Unit} unit
 * @property {Measure} measure The one to open on.
 * @property {boolean} hasTotal
 * @property {number} count Of its samples, without those of the base.
 * @property {number} interval In its unit; 0 if unknown.
 * @property {number} meanWeight Of a sample.
 *
 * @typedef {object} Fact
 * @property {'input' | 'counters' | 'thinned' | 'inlining' | 'jvms' | 'recording'} topic
 * @property {boolean} isBase
 * @property {string} heading
 * @property {string} name
 * @property {string} value
 * @property {boolean} isWarning
 *
 * @typedef {object} Header
 * @property {ViewName} view
 * @property {boolean} reverse
 * @property {boolean} hasThreads Whether the input names any.
 * @property {boolean} perThread
 * @property {boolean} diff
 * @property {Run[]} runs The profile, and in a comparison then the base.
 * @property {number} minWidthPercent
 * @property {number} event The one to open on.
 * @property {ProfileEvent[]} events
 * @property {import('./findings.js').Summary[]} summaries By event.
 * @property {import('./stall_lanes.js').Stalls | null} stalls
 * @property {string[]} states
 * @property {string[]} tagKeys Those that have a picker.
 * @property {boolean} byTag Whether the first of those gives the root frames.
 * @property {string[]} names Of frames, threads, processes and tags.
 * @property {FrameStyle[]} styles The first is for the root, threads and processes.
 * @property {Record<Theme, string[]>} changeColours From gone, over unchanged, to new.
 * @property {number} noisyShare Changes in frames below this share get weaker colours.
 * @property {number} bucketNs
 * @property {number} bucketCount 0 if the samples have no times.
 * @property {Fact[]} facts About the profile's quality. Those under one heading are neighbours.
 */

/** Takes numbers off the front of some bytes. */
class ByteReader {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        this.bytes = bytes;
        this.position = 0;
    }

    varint() {
        let value = 0;
        for (let scale = 1; this.position < this.bytes.length; scale *= 128) {
            const byte = this.bytes[this.position++];
            value += (byte & 127) * scale;
            if (byte < 128) {
                return value;
            }
        }
        throw new Error('its data ends early');
    }

    /** @param {number} size */
    take(size) {
        this.position += size;
        return this.bytes.subarray(this.position - size, this.position);
    }

    integers() {
        const values = new Int32Array(this.varint());
        for (let i = 0; i < values.length; i++) {
            values[i] = this.varint();
        }
        return values;
    }

    amounts() {
        const view = new DataView(this.bytes.buffer, this.bytes.byteOffset);
        const values = new Float64Array(this.varint());
        for (let i = 0; i < values.length; i++) {
            values[i] = this.varint() - 1;
            if (values[i] < 0) {
                values[i] = view.getFloat64(this.position, true);
                this.position += Float64Array.BYTES_PER_ELEMENT;
            }
        }
        return values;
    }
}

/**
 * Turns differences into the values that they lead to.
 * @param {Int32Array} values
 */
function accumulate(values) {
    for (let i = 1; i < values.length; i++) {
        values[i] += values[i - 1];
    }
    return values;
}

/** The tree of all stacks, numbered in preorder. Stack 0 is the empty one. */
class Stacks {
    /** @param {ByteReader} reader */
    constructor(reader) {
        const frameNames = reader.integers();
        const frameStyles = reader.integers();
        const climbs = reader.integers();
        const frames = reader.integers();
        this.count = frames.length + 1;
        /** Of each stack's last frame. */
        this.name = new Int32Array(this.count);
        this.style = new Uint8Array(this.count);
        this.parent = new Int32Array(this.count);
        /** The stacks that begin with stack `s` are those from `s` up to `end[s]`. */
        this.end = new Int32Array(this.count).fill(this.count);
        for (let stack = 1; stack < this.count; stack++) {
            let parent = stack - 1;
            for (let climb = climbs[stack - 1]; climb > 0; climb--) {
                this.end[parent] = stack;
                parent = this.parent[parent];
            }
            this.parent[stack] = parent;
            this.name[stack] = frameNames[frames[stack - 1]];
            this.style[stack] = frameStyles[frames[stack - 1]];
        }
    }
}

export class Profile {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        const reader = new ByteReader(bytes);
        /** @type {Header} */
        this.header = JSON.parse(new TextDecoder().decode(reader.take(reader.varint())));
        this.names = this.header.names;
        /** @type {string[]} Those that have been asked for, by name. */
        this.tokens = new Array(this.names.length);
        /** Which of its style's colours each name takes. */
        this.shades = reader.integers();
        this.threads = { name: reader.integers(), process: reader.integers() };
        this.stacks = new Stacks(reader);
        /** A series is the samples that differ only in time. They are ordered by stack. */
        this.series = {
            stack: accumulate(reader.integers()),
            thread: reader.integers(),
            event: reader.integers(),
            state: reader.integers(),
            isBase: reader.integers(),
            cellsEnd: accumulate(reader.integers()),
            /** For each key of the header, the name of the series' value. */
            tags: this.header.tagKeys.map(() => reader.integers()),
        };
        /** What a tree can have before its first frame: each a name by series. */
        this.levels = {
            tag: this.series.tags[0],
            process: this.series.thread.map((thread) => this.threads.process[thread]),
            thread: this.series.thread.map((thread) => this.threads.name[thread]),
        };
        /** A cell is a series' samples in one time bucket. */
        this.cells = {
            bucket: reader.integers(),
            samples: reader.amounts(),
            total: reader.amounts(),
        };
        let first = 0;
        for (const end of this.series.cellsEnd) {
            for (let cell = first + 1; cell < end; cell++) {
                this.cells.bucket[cell] += this.cells.bucket[cell - 1];
            }
            first = end;
        }
    }

    /**
     * What stands for a name in a URL. It is the same in every page.
     * @param {number} name
     */
    token(name) {
        return (this.tokens[name] ??= tokenOf(this.names[name]));
    }
}

/** @param {string} base64 */
export async function loadProfile(base64) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) {
        packed[i] = text.charCodeAt(i);
    }
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'));
    return new Profile(new Uint8Array(await new Response(stream).arrayBuffer()));
}

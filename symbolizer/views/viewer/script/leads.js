/* From a finding to its place in the graph. */

import { hasView } from './model.js';
import { exactSearch } from './name_patterns.js';
import { Selection } from './selection.js';

/** @import { Lead } from './findings.js' */
/** @import { Model } from './model.js' */
/** @import { Profile } from './profile.js' */

/**
 * The summary does not mark names as approximate, and may spell them with dots.
 * @param {string} name
 */
function spellingOf(name) {
    return name.replace(/ \(approximate\)$/, '').replaceAll('/', '.');
}

/**
 * The name in a process's or a thread's label: `[name tid=7]`.
 * @param {string} label
 */
function labelName(label) {
    return label.slice(1, -1).replace(/(?:^| )[pt]id=\d+$/, '') || 'unnamed';
}

/**
 * The processes, threads and states that a lead is narrowed to.
 * @param {Profile} profile
 * @param {Lead} lead
 */
function narrowTo({ header, names, threads }, { process, pool, state }) {
    /** @param {string} name */
    const withoutNumbers = (name) => name.replace(/[\d#]+/g, '#');
    const ids = [...threads.name.keys()].filter(
        (id) => !process || labelName(names[threads.process[id]]) === process,
    );
    /** @param {number} id */
    const isInPool = (id) =>
        pool && withoutNumbers(labelName(names[threads.name[id]])) === withoutNumbers(pool);
    return {
        processes: new Set(process ? ids.map((id) => threads.process[id]) : []),
        threads: new Set(ids.filter(isInPool)),
        states: new Set(state ? [header.states.indexOf(state)] : []),
        tags: header.tagKeys.map(() => new Set()),
    };
}

/**
 * Of the paths from the root that pass through all of `calls` and end at the last, the names on
 * the heaviest. Empty if there is none.
 * @param {Selection} selection
 * @param {string[]} calls Their spellings.
 * @param {Set<string>} rivals Those that the path must not have, unless they are among the calls.
 * @param {string[]} spellings By name.
 */
function heaviestPath({ profile, members, weights }, calls, rivals, spellings) {
    const { stacks, series } = profile;
    /** By stack: how many of the calls it has or else -1, and the part that ends at the last. */
    const passed = new Int32Array(stacks.count);
    const ends = new Int32Array(stacks.count);
    for (let stack = 1; stack < stacks.count; stack++) {
        const parent = stacks.parent[stack];
        const spelling = spellings[stacks.name[stack]];
        const isNext = spelling === calls[passed[parent]];
        const strays = passed[parent] > 0 && rivals.has(spelling) && !calls.includes(spelling);
        passed[stack] = strays ? -1 : passed[parent] + Number(isNext);
        ends[stack] = isNext && passed[stack] === calls.length ? stack : ends[parent];
    }
    /** @type {Map<number, number>} */
    const byEnd = new Map();
    for (const id of members) {
        const end = ends[series.stack[id]];
        byEnd.set(end, (byEnd.get(end) ?? 0) + weights[id]);
    }
    byEnd.delete(0);

    // Stacks that differ only in their tiers are one path.
    /** @type {Map<string, number>} */
    const byPath = new Map();
    let heaviest = { path: /** @type {number[]} */ ([]), weight: 0 };
    for (const [end, part] of byEnd) {
        const path = [];
        for (let stack = end; stack > 0; stack = stacks.parent[stack]) {
            path.push(stacks.name[stack]);
        }
        const weight = (byPath.get(path.join()) ?? 0) + part;
        byPath.set(path.join(), weight);
        heaviest = weight > heaviest.weight ? { path, weight } : heaviest;
    }
    return heaviest.path.reverse();
}

/**
 * Shows a finding's samples in the flame graph, or in the call tree if that is the view.
 * @param {Model} model
 * @param {Lead} lead
 */
export function followLead(model, lead) {
    const { profile, options } = model;
    const filter = { ...model.filter, ...narrowTo(profile, lead), range: null, showBase: false };
    filter.measure = lead.measure ?? filter.measure;
    const spellings = profile.names.map(spellingOf);
    // An activity such as `[sleep]` stands for frames, but is none.
    const calls = (lead.calls ?? [])
        .map((name) => spellingOf(name ?? ''))
        .filter((name) => spellings.includes(name));
    const rivals = new Set(lead.rivals?.map((name) => spellingOf(name ?? '')));
    const path = heaviestPath(new Selection(profile, filter), calls, rivals, spellings);
    const frames = path.map((name) => profile.token(name));
    const place = frames.length > 0 ? { process: '', thread: '', frames } : null;
    const scattered = lead.isScattered && place && profile.names[path[path.length - 1]];
    model.change(filter, {
        view:
            lead.view && hasView(profile.header, lead.view)
                ? lead.view
                : options.view === 'table'
                  ? 'flame'
                  : options.view,
        reverse: false,
        searchText: lead.search ?? (scattered ? exactSearch(scattered) : ''),
        zoom: place,
        scroll: null,
        row: place,
    });
}

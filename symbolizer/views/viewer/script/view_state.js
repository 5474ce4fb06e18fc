/* All that the user has chosen, as the text after a URL's `#`.
 *
 * That text may come from anyone, or from a page of another recording. So each value is looked up
 * among those that this page has, and is dropped if it is not there. */

import { NO_NAME } from './call_tree.js';
import { clamp } from './dom.js';
import { tokenOf } from './format.js';
import { METHOD_ORDERS } from './methods.js';
import { VIEW_NAMES, firstFilter, firstOptions, hasView } from './model.js';
import { OpenRow } from './open_rows.js';

/** @import { Model, Options } from './model.js' */
/** @import { Place } from './places.js' */
/** @import { Profile } from './profile.js' */
/** @import { Filter } from './selection.js' */

const SWITCH_KEYS = /** @type {const} */ ([
    ['reverse', 'reverse'],
    ['perThread', 'per-thread'],
    ['flipped', 'flip'],
    ['showsFindings', 'findings'],
]);

/** @param {Place | null} place */
function writePlace(place) {
    const tag = place?.tag ? `~${place.tag}` : '';
    return place && [place.process + tag, place.thread, ...place.frames].join('.');
}

/** @param {string | null} text */
function readPlace(text) {
    const [first, thread = '', ...frames] = (text ?? '').split('.');
    const [process, tag = ''] = first.split('~');
    return text ? { process, thread, tag, frames } : null;
}

/**
 * @param {Profile} profile
 * @param {number} thread
 */
function threadToken({ names, threads }, thread) {
    return tokenOf(`${names[threads.process[thread]]} ${names[threads.name[thread]]}`);
}

/**
 * Leaves out what is as the page opens, except for the view.
 * @param {Model} model
 */
export function writeViewState({ profile, options, filter }) {
    const { header, names } = profile;
    const { range } = filter;
    const first = firstOptions(header);
    const event = header.events[filter.event];
    const state = new URLSearchParams({ view: options.view });
    /** @type {(key: string, value: string | false | null) => void} */
    const add = (key, value) => void (typeof value === 'string' && state.append(key, value));

    add('event', filter.event !== header.event && event.id);
    add('measure', filter.measure !== event.measure && filter.measure);
    filter.processes.forEach((process) => add('process', names[process]));
    add('threads', [...filter.threads].map((id) => threadToken(profile, id)).join('.') || null);
    filter.states.forEach((id) => add('state', header.states[id]));
    filter.tags.forEach((values) => values.forEach((name) => add('tag', names[name])));
    add(
        'ms',
        range && [range.from, range.to].map((end) => (end * header.bucketNs) / 1e6).join('-'),
    );
    add('side', filter.showBase && 'before');
    for (const [option, key] of SWITCH_KEYS) {
        add(key, options[option] !== first[option] && String(Number(options[option])));
    }
    add('theme', options.chosenTheme);
    add('search', options.searchText || null);
    add('sort', options.sortColumn !== first.sortColumn && options.sortColumn);
    add('order', options.sortsBackwards && 'backwards');
    add('method', options.method !== NO_NAME && names[options.method]);
    add('zoom', writePlace(options.zoom));
    add('scroll', options.scroll !== null && String(Math.round(options.scroll)));
    add('row', writePlace(options.row));
    add('open', options.openRows && options.openRows.toString());
    return state;
}

/**
 * @param {Profile} profile
 * @param {string | null} text
 */
function readRange({ header }, text) {
    const [from, to] = (/^(\d+)-(\d+)$/.exec(text ?? '') ?? [])
        .slice(1)
        .map((ms) =>
            clamp(Math.round((Number(ms) * 1e6) / header.bucketNs), 0, header.bucketCount),
        );
    return from < to ? { from, to } : null;
}

/**
 * @param {Profile} profile
 * @param {URLSearchParams} state
 * @returns {Filter}
 */
function readFilter(profile, state) {
    const { header, names, threads, series } = profile;
    const named = header.events.findIndex(({ id }) => id === state.get('event'));
    const first = firstFilter(header, named < 0 ? header.event : named);
    const measure = state.get('measure');
    const canWeigh = measure === 'total' && header.events[first.event].hasTotal;
    const processes = new Set(state.getAll('process'));
    const tokens = new Set(state.get('threads')?.split('.'));
    const states = state.getAll('state').map((name) => header.states.indexOf(name));
    const tags = new Set(state.getAll('tag'));
    return {
        event: first.event,
        measure: measure === 'samples' || canWeigh ? measure : first.measure,
        processes: new Set(threads.process.filter((name) => processes.has(names[name]))),
        threads: new Set(
            [...threads.name.keys()].filter((id) => tokens.has(threadToken(profile, id))),
        ),
        states: new Set(states.filter((id) => id >= 0)),
        tags: series.tags.map((values) => new Set(values.filter((name) => tags.has(names[name])))),
        range: readRange(profile, state.get('ms')),
        showBase: header.diff && state.get('side') === 'before',
    };
}

/**
 * @param {Profile} profile
 * @param {URLSearchParams} state
 */
export function readViewState(profile, state) {
    const { header, names } = profile;
    const first = firstOptions(header);
    const [theme, sort, scroll, open, method] = ['theme', 'sort', 'scroll', 'open', 'method'].map(
        (key) => state.get(key),
    );
    /** @type {Options} */
    const options = {
        ...first,
        view:
            VIEW_NAMES.find((view) => view === state.get('view') && hasView(header, view)) ??
            first.view,
        chosenTheme: theme === 'light' || theme === 'dark' ? theme : null,
        searchText: state.get('search') ?? '',
        sortColumn: sort && Object.hasOwn(METHOD_ORDERS, sort) ? sort : first.sortColumn,
        sortsBackwards: state.get('order') === 'backwards',
        method: method === null ? NO_NAME : names.indexOf(method),
        zoom: readPlace(state.get('zoom')),
        scroll: /^\d{1,9}$/.test(scroll ?? '') ? Number(scroll) : null,
        row: readPlace(state.get('row')),
        openRows: open === null ? null : OpenRow.parse(open),
    };
    for (const [option, key] of SWITCH_KEYS) {
        options[option] = state.has(key) ? state.get(key) === '1' : first[option];
    }
    options.perThread &&= header.hasThreads;
    return { options, filter: readFilter(profile, state) };
}

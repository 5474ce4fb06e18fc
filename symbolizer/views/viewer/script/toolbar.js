/* The controls that say which samples the views show, and how. */

import { byId } from './dom.js';
import { STATE_MEANINGS, explainEvent } from './glossary.js';
import { Picker } from './picker.js';
import { weighBy } from './selection.js';
import { describeRange } from './time_range.js';

/** @import { Model } from './model.js' */
/** @import { PickerSource } from './picker.js' */

/**
 * A button that is either pressed or not.
 * @typedef {{id: string, isOn: () => boolean, press: () => void}} Switch
 */

/**
 * @param {Model} model
 * @returns {Switch[]}
 */
function listSwitches(model) {
    /** @type {(id: string, option: 'reverse' | 'perThread' | 'flipped') => Switch} */
    const toggle = (id, option) => ({
        id,
        isOn: () => model.options[option],
        press: () => model.setOptions({ [option]: !model.options[option] }),
    });
    /** @type {(id: string, field: 'measure' | 'showBase', value: unknown) => Switch} */
    const choice = (id, field, value) => ({
        id,
        isOn: () => model.filter[field] === value,
        press: () => model.setFilter({ [field]: value }),
    });
    return [
        toggle('reverse', 'reverse'),
        toggle('per-thread', 'perThread'),
        toggle('flip', 'flipped'),
        choice('samples', 'measure', 'samples'),
        choice('total', 'measure', 'total'),
        choice('before', 'showBase', true),
        choice('after', 'showBase', false),
    ];
}

/**
 * @param {Model} model
 * @param {'processes' | 'threads' | 'states'} plural
 * @param {string} noun
 * @param {(series: number) => number} keyOf
 * @param {(key: number) => string} label
 * @returns {PickerSource}
 */
function filterSource(model, plural, noun, keyOf, label) {
    // Threads belong to processes: picking anew among those lets go of the threads.
    const released = { [plural]: new Set(), ...(plural === 'processes' && { threads: new Set() }) };
    const { header, series } = model.profile;
    const keysByEvent = header.events.map(() => new Set());
    series.event.forEach((event, id) => keysByEvent[event].add(keyOf(id)));
    return {
        noun,
        plural,
        label,
        hasChoice: () => keysByEvent[model.filter.event].size > 1,
        weights: () => weighBy(model.profile, { ...model.filter, ...released }, keyOf),
        picked: () => model.filter[plural],
        pick: (keys) => model.setFilter({ ...released, [plural]: keys }),
    };
}

/**
 * @param {Model} model
 * @param {number} key An index in the header's keys of tags.
 * @returns {PickerSource}
 */
function tagSource(model, key) {
    const { header, names, series } = model.profile;
    /** @param {Set<number>} values */
    const withValues = (values) => ({
        tags: model.filter.tags.map((others, index) => (index === key ? values : others)),
    });
    return {
        noun: `${header.tagKeys[key]} value`,
        plural: `${header.tagKeys[key]} values`,
        label: (name) => names[name].slice(1, -1),
        hasChoice: () => true,
        weights: () =>
            weighBy(
                model.profile,
                { ...model.filter, ...withValues(new Set()) },
                (id) => series.tags[key][id],
            ),
        picked: () => model.filter.tags[key],
        pick: (values) => model.setFilter(withValues(values)),
    };
}

/**
 * By the id of the picker's element.
 * @param {Model} model
 * @returns {Record<string, PickerSource>}
 */
function listSources(model) {
    const { header, names, threads, series } = model.profile;
    const { events, states } = header;
    /** @param {number} thread */
    const threadLabel = (thread) => {
        const process = byId('processes').hidden ? '' : ` in ${names[threads.process[thread]]}`;
        return names[threads.name[thread]] + process;
    };
    /** @param {number} id */
    const processOf = (id) => threads.process[series.thread[id]];
    /** @param {number} id */
    const stateOf = (id) => series.state[id];
    return {
        event: {
            noun: 'event',
            plural: 'events',
            picksOne: true,
            label: (key) => events[key].name,
            explain: (key) => explainEvent(events[key].id),
            hasChoice: () => true,
            weights: () => new Map(events.map(({ count }, key) => [key, count])),
            picked: () => new Set([model.filter.event]),
            pick: ([event]) =>
                event === model.filter.event ||
                model.setFilter({ event, measure: events[event].measure, states: new Set() }),
        },
        processes: filterSource(model, 'processes', 'process', processOf, (key) => names[key]),
        threads: filterSource(model, 'threads', 'thread', (id) => series.thread[id], threadLabel),
        states: {
            ...filterSource(model, 'states', 'state', stateOf, (key) => states[key]),
            explain: (key) => STATE_MEANINGS.get(states[key]) ?? '',
        },
        ...Object.fromEntries(
            header.tagKeys.map((_, key) => [`tag-${key}`, tagSource(model, key)]),
        ),
    };
}

export class Toolbar {
    /**
     * @param {Model} model
     * @param {() => void} focusView
     */
    constructor(model, focusView) {
        this.model = model;
        this.switches = listSwitches(model);
        byId('per-thread').hidden = !model.profile.header.hasThreads;
        for (const { id, press } of this.switches) {
            byId(id).addEventListener('click', press);
        }
        this.pickers = Object.entries(listSources(model)).map(
            ([id, source]) => new Picker(model, byId(id), source, focusView),
        );
        byId('range').addEventListener('click', () => model.setFilter({ range: null }));
    }

    render() {
        const { filter, profile } = this.model;
        for (const { id, isOn } of this.switches) {
            byId(id).ariaPressed = String(isOn());
        }
        for (const picker of this.pickers) {
            picker.render();
        }
        const totalLabels = { ns: 'Time', bytes: 'Bytes', count: 'Total' };
        const event = profile.header.events[filter.event];
        byId('total').textContent = totalLabels[event.unit];
        byId('measure').hidden = !event.hasTotal && filter.measure === 'samples';
        byId('range').hidden = !filter.range;
        byId('range').textContent = filter.range && describeRange(this.model, filter.range);
    }
}

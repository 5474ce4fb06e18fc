/* The controls that say which samples the views show, and how. */

import { byId, element } from './dom.js';
import { formatShare } from './format.js';
import { Picker } from './picker.js';
import { weighBy } from './selection.js';
import { describeRange } from './time_range.js';

/** @import { Model } from './model.js' */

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
 */
function makePicker(model, plural, noun, keyOf, label) {
    // Threads belong to processes: picking anew among those lets go of the threads.
    const released = { [plural]: new Set(), ...(plural === 'processes' && { threads: new Set() }) };
    const { header, series } = model.profile;
    const keysByEvent = header.events.map(() => new Set());
    series.event.forEach((event, id) => keysByEvent[event].add(keyOf(id)));
    return new Picker(model, byId(plural), {
        noun,
        plural,
        label,
        hasChoice: () => keysByEvent[model.filter.event].size > 1,
        weights: () => weighBy(model.profile, { ...model.filter, ...released }, keyOf),
        picked: () => model.filter[plural],
        pick: (keys) => model.setFilter({ ...released, [plural]: keys }),
    });
}

export class Toolbar {
    /** @param {Model} model */
    constructor(model) {
        const { header, names, threads, series } = model.profile;
        this.model = model;
        this.switches = listSwitches(model);
        byId('per-thread').hidden = !header.hasThreads;
        for (const { id, press } of this.switches) {
            byId(id).addEventListener('click', press);
        }
        /** @param {number} thread */
        const threadLabel = (thread) => {
            const process = byId('processes').hidden ? '' : ` in ${names[threads.process[thread]]}`;
            return names[threads.name[thread]] + process;
        };
        this.pickers = [
            makePicker(
                model,
                'processes',
                'process',
                (id) => threads.process[series.thread[id]],
                (key) => names[key],
            ),
            makePicker(model, 'threads', 'thread', (id) => series.thread[id], threadLabel),
            makePicker(
                model,
                'states',
                'state',
                (id) => series.state[id],
                (key) => header.states[key],
            ),
        ];

        const events = /** @type {HTMLSelectElement} */ (byId('event'));
        events.append(...header.events.map((event) => element('option', '', event.name)));
        events.selectedIndex = header.event;
        events.disabled = header.events.length === 1;
        events.addEventListener('change', () => {
            const event = events.selectedIndex;
            model.setFilter({ event, measure: header.events[event].measure, states: new Set() });
        });

        this.search = /** @type {HTMLInputElement} */ (byId('search'));
        this.search.addEventListener('input', () =>
            model.setOptions({ searchText: this.search.value }),
        );
        byId('range').addEventListener('click', () => model.setFilter({ range: null }));
    }

    clearSearch() {
        this.search.value = '';
        this.model.setOptions({ searchText: '' });
    }

    render() {
        const { filter, search, selection, profile } = this.model;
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
        byId('matched').textContent =
            search && `${formatShare(selection.share(search.total))} matched`;
    }
}

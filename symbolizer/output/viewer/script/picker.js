/* A button that opens a list of choices, which can be filtered by typing. */

import { weightCell } from './cells.js';
import { bindKeys, element } from './dom.js';
import { VirtualList } from './virtual_list.js';

/** @import { Model } from './model.js' */

/**
 * @typedef {object} PickerSource
 * @property {string} noun
 * @property {string} plural
 * @property {(key: number) => string} label
 * @property {() => boolean} hasChoice
 * @property {() => Map<number, number>} weights Of the choices on offer, by key.
 * @property {() => Set<number>} picked Empty for all.
 * @property {(keys: Set<number>) => void} pick
 */

export class Picker {
    /**
     * @param {Model} model
     * @param {HTMLElement} container
     * @param {PickerSource} source
     */
    constructor(model, container, source) {
        this.model = model;
        this.container = container;
        this.source = source;
        /** @type {[number, number][]} Keys and weights, the heaviest first. */
        this.choices = [];
        /** @type {[number, number][]} Those that the filter leaves. They follow a row for them all. */
        this.shown = [];
        this.total = 0;
        this.button = element('button', 'select');
        this.button.ariaHasPopup = 'listbox';
        this.input = element('input', '');
        this.input.placeholder = this.input.ariaLabel = `Filter ${source.plural}`;
        const listElement = element('div', 'list');
        listElement.id = `${container.id}-list`;
        listElement.role = 'listbox';
        listElement.tabIndex = -1;
        const hint = element('p', 'hint', 'Tick the boxes, or hold Shift, to pick several.');
        this.popup = element('div', 'popup', this.input, listElement, hint);
        this.popup.hidden = true;
        this.popup.tabIndex = -1;
        container.append(this.button, this.popup);
        this.list = new VirtualList(listElement, {
            makeRow: (index) => this.makeRow(index),
            onClick: (index, event) => {
                const isOnBox = /** @type {HTMLElement} */ (event.target).matches('.check');
                this.choose(index, isOnBox || event.shiftKey || event.ctrlKey || event.metaKey);
            },
        });
        this.button.addEventListener('click', () =>
            this.popup.hidden ? this.open() : this.close(),
        );
        this.input.addEventListener('input', () => this.applyFilter());
        container.addEventListener('focusout', (event) => {
            this.popup.hidden ||= !container.contains(
                /** @type {Node | null} */ (event.relatedTarget),
            );
        });
        bindKeys(this.popup, {
            ArrowDown: () => this.list.moveTo(this.list.current + 1),
            ArrowUp: () => this.list.moveTo(this.list.current - 1),
            Enter: (event) => this.choose(this.list.current, event.shiftKey),
            Escape: () => this.close(),
        });
    }

    render() {
        const { plural, label, picked } = this.source;
        const keys = [...picked()];
        const text = keys.length === 1 ? label(keys[0]) : `${keys.length || 'All'} ${plural}`;
        this.container.hidden = keys.length === 0 && !this.source.hasChoice();
        this.button.textContent = text;
        this.button.classList.toggle('narrowed', keys.length > 0);
    }

    open() {
        this.choices = [...this.source.weights()].sort((a, b) => b[1] - a[1]);
        this.total = this.choices.reduce((sum, [, weight]) => sum + weight, 0);
        this.popup.hidden = false;
        this.input.value = '';
        this.input.focus();
        this.applyFilter();
    }

    /** @private */
    close() {
        this.button.focus();
        this.popup.hidden = true;
    }

    /** @private */
    applyFilter() {
        const text = this.input.value.toLowerCase();
        this.shown = this.choices.filter(([key]) =>
            this.source.label(key).toLowerCase().includes(text),
        );
        this.list.setLength(this.shown.length + 1);
        this.list.moveTo(0);
    }

    /**
     * @private
     * @param {number} index
     * @param {boolean} addsToPicked
     */
    choose(index, addsToPicked) {
        const keys = new Set(addsToPicked && index > 0 ? this.source.picked() : []);
        if (index === 0 && this.input.value) {
            if (this.shown.length === 0) {
                return;
            }
            this.shown.forEach(([key]) => keys.add(key));
        } else if (index > 0 && !keys.delete(this.shown[index - 1][0])) {
            keys.add(this.shown[index - 1][0]);
        }
        this.source.pick(keys);
        if (addsToPicked) {
            this.list.render();
        } else {
            this.close();
        }
    }

    /**
     * @private
     * @param {number} index
     */
    makeRow(index) {
        const { label, plural, noun, picked } = this.source;
        const count = this.shown.length;
        const all = `${count.toLocaleString('en-US')} ${count === 1 ? noun : plural}`;
        const [key, weight] = this.shown[index - 1] ?? [
            -1,
            this.shown.reduce((sum, [, w]) => sum + w, 0),
        ];
        const text = index > 0 ? label(key) : this.input.value ? `Matching: ${all}` : `All: ${all}`;
        /** @type {(part: number) => number} */
        const share = (part) => (this.total > 0 ? part / this.total : 0);
        const row = element(
            'div',
            '',
            element('span', 'check'),
            element('span', 'name', text),
            weightCell('total', { unit: this.model.selection.unit, share }, weight),
        );
        row.role = 'option';
        row.title = text;
        row.ariaSelected = String(
            index > 0 ? picked().has(key) : picked().size === 0 && !this.input.value,
        );
        return row;
    }
}

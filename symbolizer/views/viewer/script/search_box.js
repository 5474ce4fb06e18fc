/* The search field, with what it found and the buttons that step through that. */

import { bindKeys, byId } from './dom.js';
import { formatCount, formatShare } from './format.js';

/** @import { Model } from './model.js' */
/** @import { View } from './views.js' */

export class SearchBox {
    /**
     * @param {Model} model
     * @param {() => View} currentView
     */
    constructor(model, currentView) {
        this.model = model;
        this.currentView = currentView;
        this.input = /** @type {HTMLInputElement} */ (byId('search'));
        this.input.addEventListener('input', () =>
            model.setOptions({ searchText: this.input.value }),
        );
        // The focus stays here after Enter, so that more typing is not taken for shortcuts.
        bindKeys(this.input, {
            Enter: (event) => this.step(event.shiftKey ? -1 : 1),
            ArrowDown: () => currentView().focus(),
            ArrowUp: () => currentView().focus(),
        });
        byId('previous-match').addEventListener('click', () => this.step(-1));
        byId('next-match').addEventListener('click', () => this.step(1));
        model.watchers.push(() => this.render());
    }

    focus() {
        this.input.focus();
        this.input.select();
    }

    /** @param {1 | -1} direction */
    step(direction) {
        if (this.model.search) {
            this.currentView().stepToMatch(direction);
            this.render();
        }
    }

    render() {
        const { search, selection, options, filter, profile } = this.model;
        const isOneSided = profile.header.diff && options.view !== 'table';
        const side = isOneSided ? (filter.showBase ? ' before' : ' after') : '';
        if (this.input.value !== options.searchText) {
            this.input.value = options.searchText;
        }
        const { position, count, hasMore } = (search && this.currentView().matches()) ?? {};
        const all = `${formatCount(count ?? 0)}${hasMore ? '+' : ''}`;
        byId('search-box').classList.toggle('fruitless', count === 0);
        byId('match-steps').hidden = !count;
        byId('match-count').textContent = position ? `${formatCount(position)} of ${all}` : all;
        byId('matched').textContent =
            search &&
            (count ? `${formatShare(selection.share(search.total))} matched` : `No match${side}`);
    }
}

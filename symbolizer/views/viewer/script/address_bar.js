/* Keeps the view in the URL, and follows the URL when the user goes back or forward. */

import { readViewState, writeViewState } from './view_state.js';

/** @import { Model } from './model.js' */

/** A change in one of these is a step that Back undoes. The others amend the current step. */
const STEP_KEYS = [
    ...['view', 'event', 'measure', 'process', 'threads', 'state', 'tag', 'ms', 'side'],
    ...['reverse', 'per-thread', 'flip', 'zoom'],
];
/** Browsers refuse to change the URL as often as a held key or a scroll wheel would. */
const AMEND_PAUSE_MS = 150;

/** The state in the URL, or else the one that a saved copy of the page was left in. */
export function openingState() {
    return new URLSearchParams(location.hash.slice(1) || document.body.dataset.state);
}

export class AddressBar {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        /** What the URL says, or will say after the pause. */
        this.state = writeViewState(model);
        this.isDue = false;
        this.isBehind = false;
        this.pause = 0;
        const opening = this.state;
        // One action can change the model several times, and is still one step.
        model.watchers.push(() => {
            if (!this.isDue) {
                this.isDue = true;
                queueMicrotask(() => this.update());
            }
        });
        addEventListener('popstate', () =>
            this.follow(location.hash ? new URLSearchParams(location.hash.slice(1)) : opening),
        );
    }

    /**
     * The theme and the findings stay as they are: they are not a place to go back to.
     * @private
     * @param {URLSearchParams} state
     */
    follow(state) {
        const { model } = this;
        const { options, filter } = readViewState(model.profile, state);
        const { chosenTheme, showsFindings } = model.options;
        model.change(filter, { ...options, chosenTheme, showsFindings });
        this.state = writeViewState(model);
        document.body.dataset.state = String(this.state);
        this.isBehind = false;
    }

    /** @private */
    update() {
        const state = writeViewState(this.model);
        const isStep =
            !this.model.isNudged &&
            STEP_KEYS.some((key) => state.getAll(key).join() !== this.state.getAll(key).join());
        this.isDue = this.model.isNudged = false;
        if (isStep) {
            this.amend();
            this.state = state;
            this.write('pushState');
        } else if (String(state) !== String(this.state)) {
            this.state = state;
            this.isBehind = true;
            if (!this.pause) {
                this.amend();
            }
        }
        document.body.dataset.state = String(state);
    }

    /** @private */
    amend() {
        clearTimeout(this.pause);
        this.pause = 0;
        if (this.isBehind) {
            this.isBehind = false;
            this.write('replaceState');
            this.pause = setTimeout(() => this.amend(), AMEND_PAUSE_MS);
        }
    }

    /**
     * @private
     * @param {'pushState' | 'replaceState'} how
     */
    write(how) {
        try {
            history[how](null, '', `#${this.state}`);
        } catch (error) {
            // A sandboxed frame, as some CI servers use, may not change its URL.
            console.warn(error);
        }
    }
}

/* Puts the page together: its views, its keys and its theme. */

import { bindKeys, byId } from './dom.js';
import { FlameView } from './flame_view.js';
import { Heatmap } from './heatmap.js';
import { Model } from './model.js';
import { loadProfile } from './profile.js';
import { findStyles, renderFooter, renderHeading } from './summary.js';
import { TableView } from './table_view.js';
import { Timeline } from './timeline.js';
import { Toolbar } from './toolbar.js';
import { hideTooltip } from './tooltip.js';
import { TreeView } from './tree_view.js';

/** @import { Profile, ViewName } from './profile.js' */

/** Keys that stand for a click on a button. */
const BUTTON_KEYS = {
    1: '#tab-flame',
    2: '#tab-tree',
    3: '#tab-table',
    4: '#tab-heatmap',
    r: '#reverse',
    t: '#per-thread',
    i: '#flip',
    m: '#measure [aria-pressed=false]',
    b: '#side [aria-pressed=false]',
    p: '#processes > button',
    h: '#threads > button',
    0: '#reset-zoom',
    d: '#theme',
    q: '#quality',
    '?': '#help',
};

class Page {
    /** @param {Profile} profile */
    constructor(profile) {
        const prefersDark = matchMedia('(prefers-color-scheme: dark)');
        const model = new Model(profile, prefersDark.matches ? 'dark' : 'light');
        const flame = new FlameView(model);
        this.model = model;
        this.styles = findStyles(profile);
        this.toolbar = new Toolbar(model);
        this.timeline = new Timeline(model);
        this.heatmap = new Heatmap(model);
        this.views = {
            flame,
            tree: new TreeView(model, byId('tree')),
            table: new TableView(model),
            heatmap: flame,
        };

        renderHeading(profile.header);
        document.body.classList.toggle('diff', profile.header.diff);
        document.body.classList.toggle('timeless', profile.header.bucketCount === 0);
        model.listeners.push(() => this.render());
        prefersDark.addEventListener('change', ({ matches }) =>
            model.setOptions({ theme: matches ? 'dark' : 'light' }),
        );
        this.bindButtons();
        this.bindShortcuts();
        this.render();
        this.view.focus();
    }

    get view() {
        return this.views[this.model.options.view];
    }

    /** @private */
    render() {
        const { view, theme, reverse } = this.model.options;
        hideTooltip();
        document.documentElement.dataset.theme = theme;
        document.body.dataset.view = view;
        document.body.classList.toggle('reversed', reverse);
        for (const name of Object.keys(this.views)) {
            byId(`tab-${name}`).ariaSelected = String(name === view);
        }
        this.toolbar.render();
        renderFooter(this.model, this.styles[this.model.filter.event]);
        if (this.model.profile.header.bucketCount > 0) {
            (view === 'heatmap' ? this.heatmap : this.timeline).render();
        }
        this.view.render();
    }

    /** @private */
    bindButtons() {
        const { model } = this;
        for (const view of /** @type {ViewName[]} */ (Object.keys(this.views))) {
            byId(`tab-${view}`).addEventListener('click', () => {
                model.setOptions({ view });
                this.view.focus();
            });
        }
        byId('theme').addEventListener('click', () =>
            model.setOptions({ theme: model.options.theme === 'dark' ? 'light' : 'dark' }),
        );
        for (const id of ['quality', 'help']) {
            const dialog = /** @type {HTMLDialogElement} */ (byId(`${id}-dialog`));
            byId(id).addEventListener('click', () => dialog.showModal());
            dialog.addEventListener('click', (event) => event.target === dialog && dialog.close());
            dialog.addEventListener('keydown', (event) => event.stopPropagation());
        }
    }

    /** @private */
    bindShortcuts() {
        const { model, toolbar } = this;
        /** @param {string} selector */
        const click = (selector) => {
            const button = /** @type {HTMLElement} */ (document.querySelector(selector));
            return button.offsetParent !== null && button.click();
        };
        bindKeys(document.body, {
            ...Object.fromEntries(
                Object.entries(BUTTON_KEYS).map(([key, selector]) => [key, () => click(selector)]),
            ),
            '/': () => toolbar.search.focus(),
            e: () => byId('event').focus(),
            n: () => this.view.stepToMatch(1),
            N: () => this.view.stepToMatch(-1),
            c: () => navigator.clipboard?.writeText(this.view.currentName()),
            Escape: () => {
                if (model.search) {
                    toolbar.clearSearch();
                } else if (model.filter.range) {
                    model.setFilter({ range: null });
                }
                this.view.focus();
            },
        });
        bindKeys(toolbar.search, {
            Enter: (event) => {
                this.view.focus();
                this.view.stepToMatch(event.shiftKey ? -1 : 1);
            },
        });
        // The browser's own search cannot see into a canvas or a virtual list.
        document.addEventListener('keydown', (event) => {
            if (event.key === 'f' && (event.ctrlKey || event.metaKey)) {
                event.preventDefault();
                toolbar.search.focus();
                toolbar.search.select();
            }
        });
    }
}

try {
    new Page(await loadProfile(byId('data').textContent ?? ''));
    byId('data').remove();
    performance.mark('shown');
} catch (error) {
    byId('failure').hidden = false;
    console.error(error);
}
byId('loading').hidden = true;

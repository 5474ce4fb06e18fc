/* The keys that work wherever the focus is. */

import { bindKeys, byId } from './dom.js';
import { copyName } from './frame_menu.js';
import { DESTINATIONS } from './views.js';

/** @import { Model } from './model.js' */
/** @import { SearchBox } from './search_box.js' */
/** @import { Views } from './views.js' */

/** Keys that stand for a click on a button. */
const BUTTON_KEYS = {
    1: '#tab-flame',
    2: '#tab-tree',
    3: '#tab-table',
    4: '#tab-heatmap',
    5: '#tab-stalls',
    r: '#reverse',
    t: '#per-thread',
    i: '#flip',
    m: '#measure [aria-pressed=false]',
    b: '#side [aria-pressed=false]',
    e: '#event > button',
    p: '#processes > button',
    h: '#threads > button',
    w: '#states > button',
    g: '#tag-0 > button',
    0: '#reset-zoom',
    f: '#show-findings',
    s: '#save',
    d: '#theme',
    q: '#quality',
    '?': '#help',
};
/** Keys that go to the view if the control that has the focus has no use for them. */
const VIEW_KEYS = [
    ...['ArrowUp', 'ArrowDown', 'ArrowLeft', 'ArrowRight', 'PageUp', 'PageDown', 'Home', 'End'],
    ...['Enter', 'Backspace', '*'],
];

/**
 * Returns false if the button is not shown.
 * @param {string} selector
 */
function clickIfShown(selector) {
    const target = /** @type {HTMLElement} */ (document.querySelector(selector));
    const isShown = target.offsetParent !== null;
    if (isShown) {
        target.click();
    }
    return isShown;
}

/**
 * @param {Views} views
 * @param {KeyboardEvent} event
 */
function passToView(views, { target, key, shiftKey, isTrusted }) {
    const isUsed =
        target instanceof HTMLInputElement ||
        (target instanceof HTMLButtonElement && key === 'Enter') ||
        (target instanceof Element && target.matches('#flame-surface, .list'));
    if (isUsed || !isTrusted) {
        return false;
    }
    views.current.focus();
    document.activeElement?.dispatchEvent(new KeyboardEvent('keydown', { key, shiftKey }));
    return true;
}

/**
 * @param {Model} model
 * @param {Views} views
 * @param {SearchBox} searchBox
 */
export function bindShortcuts(model, views, searchBox) {
    /** @type {Record<string, (event: KeyboardEvent) => unknown>} */
    const actions = {
        '/': () => searchBox.focus(),
        n: () => searchBox.step(1),
        N: () => searchBox.step(-1),
        c: () => copyName(model, views.current.currentFrame()),
        Escape: () => {
            if (!clickIfShown('#reset-zoom')) {
                if (model.search) {
                    model.setOptions({ searchText: '' });
                } else if (model.filter.range) {
                    model.setFilter({ range: null });
                }
            }
            views.current.focus();
        },
    };
    for (const [key, selector] of Object.entries(BUTTON_KEYS)) {
        actions[key] = () => clickIfShown(selector);
    }
    for (const { view, key } of DESTINATIONS) {
        actions[key] = () => views.show(view, views.current.currentFrame());
    }
    for (const key of VIEW_KEYS) {
        actions[key] = (event) => passToView(views, event);
    }
    bindKeys(document.body, actions);

    // A button that kept the focus after a click would take the next Enter from the view.
    document.addEventListener('click', (event) => {
        const focused = document.activeElement;
        if (event.detail > 0 && focused?.matches('button') && !focused.closest('dialog')) {
            views.current.focus();
        }
    });
    // The browser's own search cannot see into a canvas or a virtual list.
    document.addEventListener('keydown', (event) => {
        if (event.key === 'f' && (event.ctrlKey || event.metaKey)) {
            event.preventDefault();
            searchBox.focus();
        }
    });
}

/**
 * @param {string} id Of the button that opens it.
 * @param {string} key Closes it, as it opened it.
 * @param {Views} views
 */
export function bindDialog(id, key, views) {
    const dialog = /** @type {HTMLDialogElement} */ (byId(`${id}-dialog`));
    dialog.close();
    byId(id).addEventListener('click', () => {
        views.current.focus();
        dialog.showModal();
    });
    dialog.addEventListener('click', (event) => event.target === dialog && dialog.close());
    dialog.addEventListener('keydown', (event) => event.stopPropagation());
    bindKeys(dialog, { [key]: () => dialog.close() });
}

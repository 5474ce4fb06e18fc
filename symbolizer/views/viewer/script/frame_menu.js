/* What can be done with a frame, on a right click. */

import { NO_NAME } from './call_tree.js';
import { bindKeys, button, byId, clamp, element } from './dom.js';
import { nameLabel } from './name_label.js';
import { exactSearch } from './name_patterns.js';
import { hideTooltip } from './tooltip.js';
import { DESTINATIONS } from './views.js';

/** @import { Model } from './model.js' */
/** @import { Frame } from './places.js' */
/** @import { Views } from './views.js' */

/**
 * @param {Model} model
 * @param {Frame} frame
 */
export function copyName(model, { name }) {
    if (name !== NO_NAME) {
        navigator.clipboard?.writeText(model.profile.names[name]).catch(console.warn);
    }
}

export class FrameMenu {
    /**
     * @param {Model} model
     * @param {Views} views
     */
    constructor(model, views) {
        const menu = byId('frame-menu');
        this.model = model;
        this.views = views;
        this.menu = menu;
        /** @type {Map<string, HTMLElement>} By their keys. */
        this.items = new Map();
        menu.hidden = true;
        byId('views').addEventListener('contextmenu', (event) => {
            const frame = views.current.frameAt(event);
            if (frame && frame.name !== NO_NAME) {
                event.preventDefault();
                this.open(frame, event.clientX, event.clientY);
            }
        });
        menu.addEventListener('mousedown', (event) => event.preventDefault());
        menu.addEventListener('focusout', (event) => {
            menu.hidden ||= !menu.contains(/** @type {Node | null} */ (event.relatedTarget));
        });
        bindKeys(menu, {
            ArrowDown: () => this.move(1),
            ArrowUp: () => this.move(-1),
            Escape: () => views.current.focus(),
        });
        menu.addEventListener('keydown', (event) => {
            event.stopPropagation();
            if (this.items.has(event.key)) {
                event.preventDefault();
                this.items.get(event.key)?.click();
            }
        });
        model.listeners.push(() => menu.hidden || views.current.focus());
    }

    /**
     * @private
     * @param {Frame} frame
     * @param {number} x
     * @param {number} y
     */
    open(frame, x, y) {
        const { model, views, menu } = this;
        const name = model.profile.names[frame.name];
        /** @type {(label: string, key: string, action: () => void) => void} */
        const add = (label, key, action) => {
            const choose = () => {
                views.current.focus();
                action();
            };
            const item = button('', choose, label, element('kbd', '', key));
            item.role = 'menuitem';
            this.items.set(key, item);
        };
        this.items.clear();
        for (const { view, label, key } of DESTINATIONS) {
            if (views.canShow(view, frame)) {
                add(`Show in ${label}`, key, () => views.show(view, frame));
            }
        }
        add('Find all its places', '/', () => model.setOptions({ searchText: exactSearch(name) }));
        add('Copy its name', 'c', () => copyName(model, frame));
        menu.replaceChildren(nameLabel(name), ...this.items.values());
        menu.hidden = false;
        menu.style.left = `${clamp(x, 0, innerWidth - menu.offsetWidth - 4)}px`;
        menu.style.top = `${clamp(y, 0, innerHeight - menu.offsetHeight - 4)}px`;
        menu.focus();
        hideTooltip();
    }

    /**
     * @private
     * @param {1 | -1} direction
     */
    move(direction) {
        const items = [...this.items.values()];
        const index = items.findIndex((item) => item === document.activeElement);
        items.at(index < 0 && direction < 0 ? -1 : (index + direction) % items.length)?.focus();
    }
}

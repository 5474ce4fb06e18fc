/* The line above a view that says where in it the user is, and leads to the other views. */

import { NO_NAME } from './call_tree.js';
import { button, byId, element } from './dom.js';
import { formatShare, formatShares } from './format.js';
import { nameLabel } from './name_label.js';
import { DESTINATIONS } from './views.js';

/** @import { CallNode } from './call_tree.js' */
/** @import { Model } from './model.js' */
/** @import { Views } from './views.js' */

/** How many of a frame's callers are named at most, besides its process and thread. */
const CALLERS_NAMED = 2;

export class PlaceBar {
    /**
     * @param {Model} model
     * @param {Views} views
     */
    constructor(model, views) {
        this.model = model;
        this.views = views;
        this.buttons = DESTINATIONS.map(({ view, label, key }) => {
            const made = button('link', () => views.show(view, views.current.place()), label);
            made.title = `Key: ${key}`;
            return made;
        });
        byId('show-in').replaceChildren('Show in', ...this.buttons);
        model.watchers.push(() => this.render());
        new ResizeObserver(() => this.render()).observe(byId('place'));
    }

    render() {
        const { model, views } = this;
        const frame = views.current.place();
        const { name, node } = frame;
        byId('reset-zoom').hidden = views.current !== views.byName.flame || name === NO_NAME;
        byId('show-in').hidden = name === NO_NAME;
        DESTINATIONS.forEach(({ view }, index) => {
            const isHere = views.byName[view] === views.current;
            this.buttons[index].hidden = isHere || !views.canShow(view, frame);
        });
        byId('place-share').textContent = node && this.describeShare(node);
        const trail = byId('trail');
        trail.classList.remove('tight');
        if (!node) {
            trail.replaceChildren(nameLabel(model.profile.names[name] ?? ''));
            return;
        }
        for (let callers = CALLERS_NAMED; callers >= 0; callers--) {
            trail.replaceChildren(...this.makeTrail(node, callers));
            if (trail.scrollWidth <= trail.clientWidth) {
                return;
            }
        }
        trail.classList.add('tight');
    }

    /**
     * @private
     * @param {CallNode} node
     */
    describeShare(node) {
        const { selection, profile, options } = this.model;
        if (!node.parent) {
            const canZoom = options.view !== 'tree' && node.total > 0;
            return canZoom ? 'Click a frame to zoom in, or right-click it for more' : '';
        }
        return profile.header.diff
            ? formatShares(selection.shares(node.total, node.other))
            : `${formatShare(selection.share(node.total))} of all`;
    }

    /**
     * @private
     * @param {CallNode} node
     * @param {number} callers How many to name.
     */
    makeTrail(node, callers) {
        const { tree } = this.model;
        const firstLeftOut = tree.shape.groups.length + 1;
        const steps = [tree.root, ...node.path()];
        const leftOut = steps.splice(firstLeftOut, node.depth - callers - firstLeftOut);
        /** @type {HTMLElement[]} */
        const trail = steps.map((step) =>
            button(
                'step',
                () => this.views.current.show({ name: step.name, node: step }),
                nameLabel(tree.label(step)),
            ),
        );
        if (leftOut.length > 0) {
            trail.splice(firstLeftOut, 0, element('span', 'step gap', `${leftOut.length} more`));
        }
        return trail;
    }
}

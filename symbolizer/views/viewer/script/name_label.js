/* A frame's name in the document. Short of room, it loses its package first, then its class. */

import { element } from './dom.js';
import { splitName } from './format.js';

/** @param {string} name */
export function nameLabel(name) {
    const { prefix, owner, member } = splitName(name);
    return element(
        'span',
        'name qualified',
        element('span', 'package', prefix),
        element(
            'span',
            'simple',
            element('span', 'owner', owner),
            element('span', 'member', member),
        ),
    );
}

/**
 * Whether some of a name is not in sight, because it was shortened or its list is scrolled.
 * @param {Element} label
 */
export function isCutOff(label) {
    const frame = (label.closest('.list') ?? document.body).getBoundingClientRect();
    const numbers = label.parentElement?.querySelector('.numbers')?.getBoundingClientRect();
    const { left, right } = label.getBoundingClientRect();
    const [prefix, simple] = [...label.children].map((part) => part.getBoundingClientRect());
    return (
        prefix?.top !== simple?.top ||
        left < (numbers?.right ?? frame.left) ||
        right > frame.right ||
        [label, ...label.querySelectorAll('*')].some((part) => part.scrollWidth > part.clientWidth)
    );
}

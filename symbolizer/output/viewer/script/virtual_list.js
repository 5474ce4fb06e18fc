/* A list with a current row, of which only the rows in sight exist in the document. */

import { bindKeys, clamp, element } from './dom.js';

const LIST_ROW_HEIGHT = 24;
const SPARE_ROWS = 10;

export class VirtualList {
    /**
     * @param {HTMLElement} container It scrolls, and takes the keys.
     * @param {object} owner
     * @param {(index: number) => HTMLElement} owner.makeRow
     * @param {(index: number, event: MouseEvent) => void} [owner.onClick]
     * @param {() => void} [owner.onMove] Called when the user makes another row the current one.
     */
    constructor(container, owner) {
        this.container = container;
        this.owner = owner;
        this.content = element('div', 'rows');
        this.length = 0;
        this.current = 0;
        container.append(this.content);
        container.addEventListener('scroll', () => this.render());
        new ResizeObserver(() => this.render()).observe(container);
        this.content.addEventListener('click', (event) => {
            const y = event.clientY - this.content.getBoundingClientRect().top;
            const index = Math.floor(y / LIST_ROW_HEIGHT);
            this.moveTo(index);
            owner.onClick?.(index, event);
        });
        const page = () => Math.floor(container.clientHeight / LIST_ROW_HEIGHT) - 1;
        bindKeys(container, {
            ArrowDown: () => this.moveTo(this.current + 1),
            ArrowUp: () => this.moveTo(this.current - 1),
            PageDown: () => this.moveTo(this.current + page()),
            PageUp: () => this.moveTo(this.current - page()),
            Home: () => this.moveTo(0),
            End: () => this.moveTo(this.length - 1),
        });
    }

    /** @param {number} length */
    setLength(length) {
        this.length = length;
        this.current = clamp(this.current, 0, length - 1);
        this.content.style.height = `${length * LIST_ROW_HEIGHT}px`;
        this.render();
    }

    /** @param {number} index */
    moveTo(index) {
        const { container } = this;
        this.current = clamp(index, 0, this.length - 1);
        const top = this.current * LIST_ROW_HEIGHT;
        const least = top + LIST_ROW_HEIGHT - container.clientHeight;
        container.scrollTop = clamp(container.scrollTop, least, top);
        this.render();
        this.owner.onMove?.();
    }

    render() {
        const { container } = this;
        const first = Math.max(Math.floor(container.scrollTop / LIST_ROW_HEIGHT) - SPARE_ROWS, 0);
        const wanted = Math.ceil(container.clientHeight / LIST_ROW_HEIGHT) + 2 * SPARE_ROWS;
        const rows = [];
        for (let index = first; index < Math.min(first + wanted, this.length); index++) {
            const row = this.owner.makeRow(index);
            row.classList.add('row');
            row.style.height = `${LIST_ROW_HEIGHT}px`;
            if (index === this.current) {
                row.classList.add('current');
                row.id = `${container.id}-current`;
            }
            rows.push(row);
        }
        this.content.style.paddingTop = `${first * LIST_ROW_HEIGHT}px`;
        this.content.replaceChildren(...rows);
        container.setAttribute('aria-activedescendant', `${container.id}-current`);
    }
}

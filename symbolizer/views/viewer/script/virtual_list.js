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
     * @param {number} [owner.rowHeight]
     * @param {() => void} [owner.onMove] Called when the user makes another row the current one.
     */
    constructor(container, owner) {
        this.container = container;
        this.owner = owner;
        this.content = element('div', 'rows');
        this.rowHeight = owner.rowHeight ?? LIST_ROW_HEIGHT;
        this.length = 0;
        this.current = 0;
        container.replaceChildren(this.content);
        container.addEventListener('scroll', () => this.render());
        new ResizeObserver(() => this.render()).observe(container);
        this.content.addEventListener('click', (event) => {
            if (this.moveToPointer(event)) {
                owner.onClick?.(this.current, event);
            }
        });
        const page = () => Math.floor(container.clientHeight / this.rowHeight) - 1;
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
        this.content.style.height = `${length * this.rowHeight}px`;
        this.render();
    }

    /**
     * For the user's moves.
     * @param {number} index
     */
    moveTo(index) {
        this.setCurrent(index, false);
        this.owner.onMove?.();
    }

    /**
     * Returns false if the pointer is on no row. The menu key has no pointer, and stays on its row.
     * @param {MouseEvent} event
     */
    moveToPointer(event) {
        if (event.target === this.container) {
            return event.button !== 2 && this.length > 0;
        }
        const y = event.clientY - this.content.getBoundingClientRect().top;
        const isOnRow = event.composedPath().includes(this.content);
        if (isOnRow) {
            this.moveTo(Math.floor(y / this.rowHeight));
        }
        return isOnRow;
    }

    /**
     * Scrolls no more than it must.
     * @param {number} index
     * @param {boolean} isJump Whether a row that is out of sight comes to the middle instead.
     */
    setCurrent(index, isJump = true) {
        const { container, rowHeight } = this;
        const { scrollTop, clientHeight } = container;
        this.current = clamp(index, 0, this.length - 1);
        const top = this.current * rowHeight;
        const nearest = clamp(scrollTop, top + rowHeight - clientHeight, top);
        const isFar = isJump && Math.abs(nearest - scrollTop) >= rowHeight;
        container.scrollTop = isFar ? top - clientHeight / 2 : nearest;
        this.render();
    }

    render() {
        const { container } = this;
        const first = Math.max(Math.floor(container.scrollTop / this.rowHeight) - SPARE_ROWS, 0);
        const wanted = Math.ceil(container.clientHeight / this.rowHeight) + 2 * SPARE_ROWS;
        const rows = [];
        for (let index = first; index < Math.min(first + wanted, this.length); index++) {
            const row = this.owner.makeRow(index);
            row.classList.add('row');
            row.style.height = `${this.rowHeight}px`;
            if (index === this.current) {
                row.classList.add('current');
                row.id = `${container.id}-current`;
            }
            rows.push(row);
        }
        this.content.style.paddingTop = `${first * this.rowHeight}px`;
        this.content.replaceChildren(...rows);
        container.setAttribute('aria-activedescendant', `${container.id}-current`);
    }
}

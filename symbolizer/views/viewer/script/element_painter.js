/* Paints a part of the document on a canvas, where the browser has laid it out. It knows only what
 * the views use: backgrounds, borders, ramps, text and canvases. */

import { cssValue } from './dom.js';

/**
 * @param {CanvasRenderingContext2D} context
 * @param {DOMRect} box
 * @param {CSSStyleDeclaration} style
 */
function paintBackground(context, { x, y, width, height }, style) {
    const stops = style.backgroundImage.match(/rgba?\([^)]*\)/g) ?? [];
    const ramp = context.createLinearGradient(x, 0, x + width, 0);
    stops.forEach((colour, index) => ramp.addColorStop(index / (stops.length - 1 || 1), colour));
    context.fillStyle = stops.length > 0 ? ramp : style.backgroundColor;
    context.beginPath();
    context.roundRect(x, y, width, height, parseFloat(style.borderTopLeftRadius));
    context.fill();
    const [top, right, bottom, left] = ['top', 'right', 'bottom', 'left'].map((side) =>
        parseFloat(style.getPropertyValue(`border-${side}-width`)),
    );
    context.fillStyle = cssValue('line');
    context.fillRect(x, y, width, top);
    context.fillRect(x, y + height - bottom, width, bottom);
    context.fillRect(x, y, left, height);
    context.fillRect(x + width - right, y, right, height);
}

/**
 * Word by word, so that lines break where they do in the document.
 * @param {CanvasRenderingContext2D} context
 * @param {Text} node
 * @param {DOMRect} box Its parent's.
 * @param {CSSStyleDeclaration} style The same.
 */
function paintText(context, node, box, style) {
    const range = document.createRange();
    context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
    context.fillStyle = style.color;
    const isShortened = style.textOverflow === 'ellipsis';
    for (const word of node.data.matchAll(isShortened ? /.+/gs : /\S+/g)) {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        const { left, top, width, height } = range.getBoundingClientRect();
        const room = box.right - left;
        let text = word[0];
        if (isShortened && width > room + 1) {
            const kept = Math.floor((text.length * room) / width) - 1;
            text = kept > 0 ? `${text.slice(0, kept)}…` : '';
        }
        context.fillText(text, left, top + height / 2, isShortened ? room : width);
    }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Element} part
 */
export function paintElement(context, part) {
    const box = part.getBoundingClientRect();
    const style = getComputedStyle(part);
    if (box.width === 0 || box.height === 0 || part.matches('.not-in-picture')) {
        return;
    }
    context.save();
    context.globalAlpha *= Number(style.opacity);
    paintBackground(context, box, style);
    if (style.overflowX !== 'visible') {
        context.beginPath();
        context.rect(box.x, box.y, box.width, box.height);
        context.clip();
    }
    if (part instanceof HTMLCanvasElement) {
        context.drawImage(part, box.x, box.y, box.width, box.height);
    }
    // The style sheet names a character for each mark that it draws with a pseudo-element.
    const mark = getComputedStyle(part, '::before').getPropertyValue('--mark').trim().slice(1, -1);
    if (mark) {
        context.font = `${style.fontSize} ${style.fontFamily}`;
        context.fillStyle = cssValue('muted');
        context.fillText(mark, box.x + 4, box.y + box.height / 2);
    }
    for (const node of part.childNodes) {
        if (node instanceof Text) {
            paintText(context, node, box, style);
        }
    }
    /** @param {Element} child */
    const layer = (child) => Number(getComputedStyle(child).zIndex) || 0;
    for (const child of [...part.children].sort((a, b) => layer(a) - layer(b))) {
        paintElement(context, child);
    }
    context.restore();
}

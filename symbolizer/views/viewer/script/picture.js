/* Saves the view as a PNG file: what is in sight, under a caption that says what was picked. */

import { byId, cssValue, element } from './dom.js';
import { paintElement } from './element_painter.js';
import { describeRange } from './time_range.js';

/** @import { Model } from './model.js' */

const CAPTION_LINE_HEIGHT = 20;
const CAPTION_MARGIN = 14;
/** Twice the page's size stays sharp on a slide. */
const PICTURE_SCALE = 2;

/** @param {Model} model */
function describeChoices(model) {
    const { filter, options, profile } = model;
    return [
        profile.header.events[filter.event].name,
        ...[...document.querySelectorAll('.select.narrowed')].map((picked) => picked.textContent),
        filter.range && describeRange(model, filter.range),
        options.reverse && options.view !== 'table' && 'reversed',
        profile.header.diff && `sized as ${filter.showBase ? 'before' : 'after'}`,
        options.searchText && `search ${options.searchText}: ${byId('matched').textContent}`,
        byId('subtitle').textContent,
        byId('quality').matches('.warning') && byId('quality').textContent,
    ]
        .filter(Boolean)
        .join('  ·  ');
}

/** @param {Model} model */
function paintPicture(model) {
    const parts = [byId('runs'), byId('workspace'), byId('footer')].filter((part) => !part.hidden);
    const { top, width } = parts[0].getBoundingClientRect();
    const captionHeight = 2 * CAPTION_LINE_HEIGHT + CAPTION_MARGIN;
    const height = captionHeight + byId('footer').getBoundingClientRect().bottom - top;
    const canvas = element('canvas', '');
    canvas.width = width * PICTURE_SCALE;
    canvas.height = height * PICTURE_SCALE;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.scale(PICTURE_SCALE, PICTURE_SCALE);
    context.fillStyle = cssValue('page');
    context.fillRect(0, 0, width, height);
    context.textBaseline = 'middle';
    [
        { text: document.title, font: '600 15px', colour: 'text' },
        { text: describeChoices(model), font: '13px', colour: 'muted' },
    ].forEach(({ text, font, colour }, line) => {
        const y = CAPTION_MARGIN / 2 + (line + 0.5) * CAPTION_LINE_HEIGHT;
        context.font = `${font} ${cssValue('font')}`;
        context.fillStyle = cssValue(colour);
        context.fillText(text, CAPTION_MARGIN, y, width - 2 * CAPTION_MARGIN);
    });
    context.translate(0, captionHeight - top);
    parts.forEach((part) => paintElement(context, part));
    return canvas;
}

/** @param {Model} model */
export function savePicture(model) {
    const { id } = model.profile.header.events[model.filter.event];
    const words = `${document.title.slice(0, 60)} ${id.slice(0, 40)} ${model.options.view}`;
    const link = element('a', '');
    link.download = `${words.match(/[\p{L}\p{N}]+/gu)?.join('-')}.png`;

    // The views' own canvases have only the screen's resolution, unless they are painted anew.
    document.documentElement.dataset.leastScale = String(PICTURE_SCALE);
    model.setOptions({});
    const picture = paintPicture(model);
    delete document.documentElement.dataset.leastScale;
    model.setOptions({});
    link.href = picture.toDataURL('image/png');
    link.click();
}

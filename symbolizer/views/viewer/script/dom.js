/* Small helpers for the document. Text only ever enters it as text nodes. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}

/**
 * @param {string} className
 * @param {() => void} onClick
 * @param {(Node | string)[]} children
 */
export function button(className, onClick, ...children) {
    const made = element('button', className, ...children);
    made.addEventListener('click', onClick);
    return made;
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} colour */
export function swatch(colour) {
    const made = element('span', 'swatch');
    made.style.background = colour;
    return made;
}

/**
 * The present value of one of the style sheet's variables.
 * @param {string} name
 */
export function cssValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas and gives it the screen's resolution, or the greater one of a picture that is
 * being saved. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepareCanvas(canvas) {
    const { clientWidth: width, clientHeight: height } = canvas;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    const scale = Math.max(
        devicePixelRatio,
        Number(document.documentElement.dataset.leastScale ?? 0),
    );
    const pixelWidth = Math.round(width * scale);
    const pixelHeight = Math.round(height * scale);
    if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) {
        canvas.width = pixelWidth;
        canvas.height = pixelHeight;
    }
    context.setTransform(scale, 0, 0, scale, 0, 0);
    context.clearRect(0, 0, width, height);
    context.font = `12px ${cssValue('font')}`;
    context.textBaseline = 'middle';
    return { context, width, height };
}

/**
 * The nearest position that is on the edge of a screen pixel.
 * @param {number} position
 */
export function snap(position) {
    return Math.round(position * devicePixelRatio) / devicePixelRatio;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
    return Math.max(least, Math.min(value, most));
}

/**
 * Binds keys, by `KeyboardEvent.key`. An action that returns false leaves the key to others.
 * @param {HTMLElement} target
 * @param {Record<string, (event: KeyboardEvent) => unknown>} actions
 */
export function bindKeys(target, actions) {
    target.addEventListener('keydown', (event) => {
        const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
        const isTyping = event.target instanceof HTMLInputElement && event.key.length === 1;
        if (isPlain && !isTyping && actions[event.key] && actions[event.key](event) !== false) {
            event.preventDefault();
            event.stopPropagation();
        }
    });
}

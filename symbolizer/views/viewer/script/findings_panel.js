/* The panel beside the views that lists the findings about the event shown. */

import { button, byId, element } from './dom.js';
import { describeLoad, listFindings } from './findings.js';
import { followLead } from './leads.js';
import { nameLabel } from './name_label.js';

/** @import { Finding } from './findings.js' */
/** @import { Model } from './model.js' */

const FINDING_INDENT_PIXELS = 8;

export class FindingsPanel {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.shownEvent = -1;
        for (const id of ['show-findings', 'close-findings']) {
            byId(id).addEventListener('click', () =>
                model.setOptions({ showsFindings: !model.options.showsFindings }),
            );
        }
    }

    render() {
        const { options, filter, profile } = this.model;
        byId('findings').hidden = !options.showsFindings;
        byId('show-findings').ariaPressed = String(options.showsFindings);
        if (this.shownEvent === filter.event) {
            return;
        }
        this.shownEvent = filter.event;
        const summary = profile.header.summaries[filter.event];
        const { name } = profile.header.events[filter.event];
        const sections = listFindings(summary);
        byId('findings-title').textContent =
            `Findings for ${name}${profile.header.diff ? ', after' : ''}`;
        byId('findings-list').replaceChildren(
            element(
                'p',
                '',
                describeLoad(summary),
                sections.length > 0 ? '' : ' Nothing stands out.',
            ),
            ...sections.map(({ heading, findings }) =>
                element(
                    'section',
                    '',
                    element('h3', '', heading),
                    ...findings.map((finding) => this.makeLine(finding)),
                ),
            ),
        );
    }

    /**
     * @private
     * @param {Finding} finding
     */
    makeLine({ percent, amount, name, details = [], note, depth = 0, approximate, lead }) {
        const what = element(
            'span',
            'what',
            nameLabel(name),
            ...details.map(([words, other]) => element('small', '', words, nameLabel(other))),
            ...(note ? [element('small', 'note', note)] : []),
        );
        what.style.paddingLeft = `${depth * FINDING_INDENT_PIXELS}px`;
        const share = element(
            'span',
            'percent',
            amount ?? `${approximate ? '≈' : ''}${percent.toFixed(1)}%`,
        );
        share.title = approximate
            ? 'An estimate, because inlining is approximate. See Quality.'
            : '';
        const parts = [share, what];
        return lead
            ? button('finding', () => followLead(this.model, lead), ...parts)
            : element('div', 'finding', ...parts);
    }
}

/* Puts the page together.
 *
 * A browser saves a page as it stands, with all that the script has put in it. So the data stays in
 * the document, and each part replaces what it finds in its element. */

import { AddressBar, openingState } from './address_bar.js';
import { byId } from './dom.js';
import { FindingsPanel } from './findings_panel.js';
import { FrameMenu } from './frame_menu.js';
import { Heatmap } from './heatmap.js';
import { Model, VIEW_NAMES, hasView } from './model.js';
import { savePicture } from './picture.js';
import { PlaceBar } from './place_bar.js';
import { loadProfile } from './profile.js';
import { QualityPanel } from './quality_panel.js';
import { SearchBox } from './search_box.js';
import { bindDialog, bindShortcuts } from './shortcuts.js';
import { StallLanes } from './stall_lanes.js';
import { findStyles, renderFooter, renderHeading } from './summary.js';
import { Timeline } from './timeline.js';
import { Toolbar } from './toolbar.js';
import { hideTooltip, showWholeNamesOnHover } from './tooltip.js';
import { readViewState } from './view_state.js';
import { Views } from './views.js';

/** @import { Profile } from './profile.js' */

class Page {
    /** @param {Profile} profile */
    constructor(profile) {
        const { filter, options } = readViewState(profile, openingState());
        const model = new Model(profile, filter, options);
        const views = new Views(model);
        this.model = model;
        this.views = views;
        this.styles = findStyles(profile);
        this.toolbar = new Toolbar(model, () => views.current.focus());
        this.timeline = new Timeline(model);
        this.heatmap = new Heatmap(model);
        this.lanes = profile.header.stalls && new StallLanes(model, profile.header.stalls);
        this.quality = new QualityPanel(model);
        this.findings = new FindingsPanel(model);
        new PlaceBar(model, views);
        new FrameMenu(model, views);
        new AddressBar(model);

        renderHeading(profile.header);
        document.body.classList.toggle('diff', profile.header.diff);
        document.body.classList.toggle('timeless', profile.header.bucketCount === 0);
        this.bindButtons();
        bindShortcuts(model, views, new SearchBox(model, () => views.current));
        showWholeNamesOnHover();
        model.listeners.push(() => this.render());
        model.setOptions({});
        views.current.focus();
    }

    /** @private */
    render() {
        const { model } = this;
        const { view, reverse } = model.options;
        hideTooltip();
        document.documentElement.dataset.theme = model.theme;
        document.body.dataset.view = view;
        document.body.classList.toggle('reversed', reverse);
        for (const name of VIEW_NAMES) {
            byId(`tab-${name}`).ariaSelected = String(name === view);
        }
        this.toolbar.render();
        this.quality.render();
        this.findings.render();
        renderFooter(model, this.styles[model.filter.event]);
        if (model.profile.header.bucketCount > 0) {
            const lanes = view === 'stalls' ? this.lanes : null;
            (lanes ?? (view === 'heatmap' ? this.heatmap : this.timeline)).render();
        }
        this.views.current.render();
    }

    /** @private */
    bindButtons() {
        const { model, views } = this;
        for (const view of VIEW_NAMES) {
            byId(`tab-${view}`).hidden = !hasView(model.profile.header, view);
            byId(`tab-${view}`).addEventListener('click', () => {
                model.setOptions({ view });
                views.current.focus();
            });
        }
        byId('theme').addEventListener('click', () =>
            model.setOptions({ chosenTheme: model.theme === 'dark' ? 'light' : 'dark' }),
        );
        byId('save').addEventListener('click', () => savePicture(model));
        bindDialog('quality', 'q', views);
        bindDialog('help', '?', views);
    }
}

byId('loading').hidden = false;
try {
    new Page(await loadProfile(byId('data').textContent ?? ''));
    performance.mark('shown');
} catch (error) {
    byId('failure').hidden = false;
    console.error(error);
}
byId('loading').hidden = true;

"use strict";
// Only one page of rows is ever in the document, and users' text enters it only as text nodes.
const PAGE = 25, STRIP = 40;
const inbox = document.getElementById("inbox");
const part = (selector) => inbox.querySelector(selector);
const chips = inbox.querySelectorAll(".legend .chip");
const dialogues = JSON.parse(part("#dialogues").textContent);
const alphabet = new Intl.Collator(undefined, { numeric: true });
let key = "concern", direction = -1, page = 0, found = dialogues;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const cell = (className, ...children) => element("td", className, ...children);
const words = (text) => element("bdi", "", text);
const chip = (label) => chips[label].cloneNode(true);

function transcript(dialogue) {
  const table = element("table", "transcript");
  dialogue.turns.forEach(([speaker, text, label, percent], i) => {
    const cells = [cell("", i + 1), cell("left speaker", words(speaker)), cell("text", words(text))];
    const className = i + 1 === dialogue.turned ? "chosen" : "";
    table.append(element("tr", className, ...cells, cell("left", chip(label), ` ${percent}%`)));
  });
  return element("tr", "", Object.assign(cell("", table), { colSpan: 7 }));
}

function row(dialogue) {
  const { turns, turned } = dialogue;
  const step = Math.max(1, turns.length / STRIP), strip = element("span", "strip");
  for (let i = 0; i < turns.length; i += step) strip.append(element("span", `c${turns[Math.floor(i)][2]}`));
  const quoted = turned ? turns[turned - 1] : turns.find(([speaker]) => speaker === dialogue.speaker);
  const turning = [element("span", "note", turned ? `turn ${turned} ` : "no change from "), words(quoted[1])];
  const opener = element("button", "", words(dialogue.name));
  const made = element(
    "tr", "dialogue",
    cell("left concern", dialogue.concern.toFixed(0)), cell("left speaker", opener),
    cell("left speaker", words(dialogue.speaker)), cell("left", strip, ` ${turns.length}`),
    cell("left", chip(dialogue.began)), cell("left", chip(dialogue.ended)), cell("text", ...turning),
  );
  opener.ariaExpanded = false;
  made.onclick = () => {
    const isOpen = opener.ariaExpanded === "true";
    if (isOpen) made.nextSibling.remove(); else made.after(transcript(dialogue));
    opener.ariaExpanded = !isOpen;
  };
  return made;
}

function draw() {
  const first = page * PAGE, last = Math.min(first + PAGE, found.length);
  part("tbody").replaceChildren(...found.slice(first, last).map(row));
  const total = found.length.toLocaleString("en");
  part("#found").textContent = found.length ? `${first + 1} to ${last} of ${total}` : "None found";
  part("#previous").disabled = !page;
  part("#next").disabled = last === found.length;
}

function searched(dialogue) {
  dialogue.lowered ??= [dialogue.name, ...dialogue.turns.flatMap((t) => t.slice(0, 2))].join("\n").toLowerCase();
  return dialogue.lowered;
}

function update() {
  const terms = part("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = part("#has").value, ended = part("#ended").value;
  const value = (dialogue) => (key === "length" ? dialogue.turns.length : dialogue[key]);
  const compare = key === "name" || key === "speaker" ? alphabet.compare : (a, b) => a - b;
  found = dialogues
    .filter((d) => (!ended || d.ended === +ended) && (!has || d.turns.some((t) => t[2] === +has)))
    .filter((d) => terms.every((term) => searched(d).includes(term)))
    .sort((a, b) => direction * compare(value(a), value(b)));
  for (const head of inbox.querySelectorAll("thead th")) {
    head.ariaSort = head.firstChild.dataset.key !== key ? null : direction > 0 ? "ascending" : "descending";
  }
  page = 0;
  draw();
}

for (const button of inbox.querySelectorAll("thead button")) {
  button.onclick = () => {
    direction = key === button.dataset.key ? -direction : button.dataset.key === "concern" ? -1 : 1;
    key = button.dataset.key;
    update();
  };
}
for (const id of ["#search", "#has", "#ended"]) part(id).oninput = update;
part("#previous").onclick = () => { page -= 1; draw(); };
part("#next").onclick = () => { page += 1; draw(); };
update();

"use strict";
const player = document.querySelector("audio");
const lanes = document.getElementById("lanes");
let current = null;

function play(button) {
  const clip = document.getElementById(button.dataset.clip);
  if (!clip) return; // still loading
  if (button === current && !player.paused) return player.pause();
  current?.classList.remove("playing");
  current = button;
  player.src = `data:${clip.type};base64,${clip.textContent}`;
  player.play().catch(() => {}); // a later click has taken over
}

for (const event of ["play", "pause", "ended"]) {
  player.addEventListener(event, () => current?.classList.toggle("playing", !player.paused));
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.clip) play(target);
  if (target.dataset.row) play(document.querySelector(`#s${target.dataset.row} button:last-child`));
});

document.getElementById("zoom").addEventListener("input", ({ target }) => {
  const view = lanes.parentElement;
  const centre = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  lanes.style.width = `${100 * 2 ** target.value}%`;
  view.scrollLeft = centre * view.scrollWidth - view.clientWidth / 2;
});

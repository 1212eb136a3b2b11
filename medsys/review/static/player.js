// Shows one moment: a photo, or a video or a sound that plays from its start to its end.
"use strict";

const player = {
  card: null,
  offset: 0, // the time in the file at which the loaded media starts
  previewing: false,
  stopping: false, // until the moment's end is reached; playing on from there is left alone

  async show(card, { play = true } = {}) {
    const video = $("video");
    Object.assign(this, { card, wantsPlay: play });
    video.pause();
    video.removeAttribute("src");
    video.load();
    video.hidden = $("photo").hidden = $("trouble").hidden = true;
    $("viewer").classList.toggle("empty", !card);
    const folder = element("span", "folder", card ? ` in ${card.folder.split(/[\\/]/).at(-1)}` : "");
    $("name").replaceChildren(card?.name ?? "", folder);
    $("name").title = card?.folder ?? "";
    $("when").textContent = card ? span(card) : "";
    $("elsewhere").hidden = !card || card.end - card.start > card.duration - 1;
    if (!card) return;
    $("position").max = Math.floor(card.duration - (card.end - card.start));
    $("position").value = card.start;
    if (card.kind === "photo") {
      $("photo").src = mediaAddress(card, "photo");
      $("photo").hidden = false;
      return;
    }
    video.poster = mediaAddress(card, "thumbnail");
    video.hidden = false;
    try {
      const playable = await ask(`files/${card.file}/playable`);
      if (this.card === card) this.load(!playable);
    } catch (error) {
      if (this.card === card) this.fail(error.message);
    }
  },

  load(previewing) {
    Object.assign(this, { previewing, offset: previewing ? this.card.start : 0 });
    $("video").src = mediaAddress(this.card, previewing ? "preview" : "original");
  },

  fail(cause) {
    $("video").hidden = $("photo").hidden = true;
    $("trouble").textContent = `This file cannot be shown: ${cause}.`;
    $("trouble").hidden = false;
  },

  rewind() {
    $("video").currentTime = this.card.start - this.offset;
    this.stopping = true;
  },

  play() {
    $("video").play().catch(() => {}); // refused until the user has touched the page
  },

  toggle() {
    if ($("video").hidden) return;
    if (!$("video").paused) return $("video").pause();
    if (!this.stopping || $("video").ended) this.rewind();
    this.play();
  },
};

$("video").addEventListener("loadedmetadata", () => {
  if (player.card.kind === "video" && !$("video").videoWidth && !player.previewing) {
    return player.load(true);
  }
  player.rewind();
  if (player.wantsPlay) player.play();
});
function stopAtEnd() {
  if (player.stopping && $("video").currentTime + player.offset >= player.card?.end) {
    player.stopping = false;
    $("video").pause();
  }
}
// "timeupdate" comes four times a second, by when the next cough has begun; a hidden tab has no frames.
$("video").addEventListener("timeupdate", stopAtEnd);
$("video").addEventListener("playing", function eachFrame() {
  stopAtEnd();
  if (player.stopping && !$("video").paused) requestAnimationFrame(eachFrame);
});
$("video").addEventListener("error", () => {
  if (player.previewing) player.fail("nothing decodes at this time");
  else player.load(true);
});
$("photo").addEventListener("error", () => player.fail("it is missing or damaged"));

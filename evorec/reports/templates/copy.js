// Puts a copy button after each prompt and command.
"use strict";
for (const source of document.querySelectorAll("[data-copies]")) {
  const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
  button.title = `Copy ${source.dataset.copies}`;
  button.setAttribute("aria-live", "polite");
  let timer;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard API.
      getSelection().selectAllChildren(source);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected: copy it yourself";
    }
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  source.after(button);
}

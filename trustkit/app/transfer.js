// A file picker that refuses large files before sending them, and a way to save bytes as a file.

function save({ name }, [content]) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export default {
  initialize({ model }) {
    model.on("msg:custom", save);
  },

  render({ model, el }) {
    const picker = document.createElement("input");
    picker.type = "file";
    picker.accept = model.get("accept");
    picker.ariaLabel = "Upload a table";
    picker.onchange = async () => {
      const [file] = picker.files;
      if (!file) return;
      const buffers = file.size <= model.get("max_bytes") ? [await file.arrayBuffer()] : [];
      model.send({ name: file.name, size: file.size }, undefined, buffers);
      picker.value = ""; // so that a mended file of the same name counts as a change
    };
    const button = document.createElement("label");
    button.className = "jupyter-widgets jupyter-button widget-button trustkit-upload";
    button.append("Upload a table", picker);
    el.append(button);
  },
};

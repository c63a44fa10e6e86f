// Renders form fields from specs: {name, label, type, value, options, suggestions, hint, …attributes}.

import { h } from "./dom.js";
import { t } from "./i18n.js";

const INPUT_DEFAULTS = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };
let fieldCount = 0;

/** `label` defaults to the message whose key is `name`. A spec `{group, fields}` becomes a fieldset. */
export function renderField(spec) {
  if (spec.group) return h("fieldset", h("legend", spec.group), spec.fields.map(renderField));
  const { label = t(spec.name), hint, options, suggestions, value, ...attributes } = spec;
  const id = `field-${++fieldCount}`;
  Object.assign(attributes, { id, "aria-describedby": hint && `${id}-hint` });
  const datalistOptions = suggestions?.map((text) => h("option", { value: text }));
  const list = suggestions && `${id}-list`;
  return h(
    attributes.type === "checkbox" ? "div.field.checkbox" : "div.field",
    h("label", { for: id }, label),
    options ? renderSelect(options, value, attributes) : renderInput(value, { list, ...attributes }),
    list && h("datalist", { id: list }, datalistOptions),
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/** Returns the value of each named control in `container`. A blank control gives null. */
export function readFormValues(container) {
  const controls = [...container.querySelectorAll("[name]")];
  return Object.fromEntries(controls.map((control) => [control.name, readValue(control)]));
}

export const omitNulls = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
/** Returns a select's options, each labelled by the message `prefix.value`. */
export const buildOptions = (prefix, values) => values.map((value) => [value, t(`${prefix}.${value}`)]);

function renderSelect(options, selectedValue, attributes) {
  const renderOption = ([value, text]) => h("option", { value, selected: value === selectedValue }, text);
  return h("select", attributes, options.map(renderOption));
}

function renderInput(value, attributes) {
  const initialValue = attributes.type === "checkbox" ? { checked: value } : { value };
  const step = attributes.type === "number" && "any";
  return h("input", { ...INPUT_DEFAULTS, step, ...initialValue, ...attributes });
}

function readValue(control) {
  if (control.type === "checkbox") return control.checked;
  if (control.type === "file") return control.files[0] ?? null;
  if (control.value.trim() === "") return null;
  return control.type === "number" ? control.valueAsNumber : control.value.trim();
}

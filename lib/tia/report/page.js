// Fills in the page from the data that is embedded in it.

const map = JSON.parse($("#map").textContent);
const { total, selected, flaky, runs } = map;

const tests = map.tests.map(([file, id, title, micros, reason, always]) => ({
  file: map.test_files[file], id, title, micros, reason: map.reasons[reason]?.text, always: map.always[always]?.text,
}));
const files = map.files.map(([path, tests, micros, method]) => ({ path, tests, micros, method }));
const search = new Search(tests, files.concat(map.unread.map((path) => ({ path, ...total, unread: true }))), total.micros);
const sum = (items, field) => items.reduce((sum, item) => sum + item[field], 0);

function showFigures() {
  const figure = (label, value, remark) => element("div", { className: "figure" }, quiet(label), element("strong", {}, value), quiet(remark));
  const spared = total.micros - selected.micros;
  document.title = $("h1").textContent = `Test impact: ${map.project}`;
  $("#origin").textContent = [date(Number($("#origin").dataset.time)), map.commit && `working tree at commit ${map.commit.slice(0, 10)}`].filter(Boolean).join(" · ");
  $("#figures").hidden = total.tests === 0;
  $("#figures").append(
    figure("Tests selected", number(selected.tests), `of ${number(total.tests)}, in ${number(map.selected_files.length)} of ${count(map.total_files, "file")}`),
    figure("Time to run them", duration(selected.micros), `of ${duration(total.micros)} recorded for the suite`),
    figure("The next run skips", share(spared, total.micros), `of test time, or ${duration(spared)}`),
    figure("Always run", number(sum(map.always, "tests")), `tests, taking ${duration(sum(map.always, "micros"))}`),
  );
}

function reasonTable(reasons, scope) {
  const cells = ({ text, tests, files, micros }) => [
    tests ? link(text, () => search.open(text, scope)) : text,
    tests ? number(tests) : count(files, "file"),
    micros ? duration(micros) : "unknown",
  ];
  return table(["Because", "Tests", "Time"], reasons, cells);
}

function showSelection() {
  const section = $("#selected");
  if (map.everything) section.append(element("p", { className: "runs" }, `Every test is selected: ${map.everything}`));
  if (map.doubt) section.append(element("p", { className: "runs" }, `The suite may no longer load: ${map.doubt}`));
  section.append(map.reasons.length ? reasonTable(map.reasons, "selected") : quiet("No test is affected."));
  $("#always").append(map.always.length ? reasonTable(map.always, "always") : quiet("None: every recorded test can be skipped."));
}

function showSavings() {
  if (!runs.length) return $("#savings").append(quiet("No runs are recorded yet."));
  const tallest = Math.max(...runs.map((run) => run.ran_micros + run.saved_micros)) || 1;
  const part = (className, micros) => element("div", { className, style: `height: ${(100 * micros) / tallest}%` });
  const bar = (run) => {
    const title = `${date(run.time)}: ran ${count(run.ran, "test")} in ${duration(run.ran_micros)}, ` +
      `skipped ${number(run.skipped)} and saved ${duration(run.saved_micros)}`;
    return element("div", { title }, part("saved", run.saved_micros), part("ran", run.ran_micros));
  };
  const [saved, ran] = [sum(runs, "saved_micros"), sum(runs, "ran_micros")];
  $("#savings").append(
    element("p", {}, element("strong", {}, duration(saved)), ` over the last ${count(runs.length, "run")}, ${share(saved, saved + ran)} of test time`),
    element("div", { className: "chart" }, ...runs.map(bar)),
    element("div", { className: "bar" }, element("small", { className: "quiet" }, `Since ${date(runs[0].time)}`), element("div", {}, key("ran", "ran"), key("saved", "saved"))),
  );
}

function showFlaky() {
  const cells = (test) => [link(test.title || test.id, () => search.open(`${test.file}[${test.id}]`)), test.cause ?? "not looked into", `${number(test.failures)} of ${number(test.attempts)}`];
  $("#flaky").append(flaky.length ? table(["Test", "Likely cause", "Failed"], flaky, cells) : quiet("No test has both passed and failed with the same inputs."));
}

function showFindings() {
  const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
  const finding = ({ problem, title, details, remedy, setting }) =>
    element(
      "div",
      { className: "finding" },
      element("h3", {}, element("span", { className: problem ? "problem" : "quiet" }, problem ? "Problem: " : "Note: "), ...withCode(title)),
      details.length > 0 && element("ul", {}, ...details.map((detail) => element("li", {}, detail))),
      element("p", {}, ...withCode(setting ? `${remedy} In \`.tia.yml\`:` : remedy)),
      setting && element("pre", {}, setting),
    );
  $("#findings").append(...(map.findings.length ? map.findings.map(finding) : [quiet("No problems found.")]));
}

showFigures();
showSelection();
showSavings();
showFlaky();
showFindings();
if (files.some((file) => file.micros > map.any_file.micros)) new Treemap(files, total.micros, map.any_file.micros, (path) => search.open(path));
else $("#impact").hidden = true;
search.followAddress();

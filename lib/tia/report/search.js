// Finds tests and files by words in their names and reasons. Only one step of the matches is ever drawn.

const SCOPES = {
  all: () => true,
  selected: (test) => test.reason,
  skipped: (test) => !test.reason,
  always: (test) => test.always,
};

class Search {
  constructor(tests, files, total) {
    const slowest = (a, b) => b.micros - a.micros;
    this.tests = [...tests].sort((a, b) => !a.reason - !b.reason || slowest(a, b));
    this.files = [...files].sort((a, b) => !!a.unread - !!b.unread || slowest(a, b) || (b.method ?? 0) - (a.method ?? 0));
    this.total = total;
    $("#query").oninput = $("#scope").onchange = () => this.update();
    onhashchange = () => this.followAddress();
    this.update();
  }

  // report.html#q=cart opens on that search.
  followAddress() {
    const query = new URLSearchParams(location.hash.slice(1)).get("q");
    if (query !== null) this.open(query);
  }

  open(query, scope = "all") {
    $("#query").value = query;
    $("#scope").value = scope;
    this.update();
    $("#search").scrollIntoView();
  }

  update() {
    const words = $("#query").value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (text) => words.every((word) => text.includes(word));
    const textOf = (test) => (test.text ??= `${test.file}[${test.id}] ${test.title} ${test.reason ?? ""} ${test.always ?? ""}`.toLowerCase());
    const scope = $("#scope").value;
    const tests = this.tests.filter((test) => SCOPES[scope](test) && (!words.length || has(textOf(test))));
    const files = words.length && scope === "all" ? this.files.filter((file) => has(file.path.toLowerCase())) : [];
    $("#found-files").replaceChildren(...(files.length ? this.fileTable(files) : []));
    $("#found-tests").replaceChildren(...(tests.length ? this.testTable(tests) : [quiet("No test matches.")]));
  }

  fileTable(files) {
    const cost = (micros) => `${duration(micros)} (${share(micros, this.total)})`;
    const cells = (file) => [
      element("span", {}, element("span", { className: "path" }, file.path), file.unread && quiet("No test was seen to read it, so a change runs everything.")),
      file.method == null ? "" : cost(file.method),
      cost(file.micros),
      number(file.tests),
    ];
    const headings = ["File", "An average method", "The whole file", "Tests"];
    return [element("h3", {}, count(files.length, "file")), table(headings, files, cells, { numbers: 3 })];
  }

  testTable(tests) {
    const verdict = (test) =>
      test.reason
        ? element("span", {}, element("span", { className: "runs" }, "Runs"), ` because ${test.reason}`)
        : element("span", {}, element("span", { className: "skipped" }, "Skipped"), test.always && ` for now: ${test.always}`);
    const name = (test) => element("div", {}, test.title !== test.id && test.title, element("div", { className: "path quiet" }, `${test.file}[${test.id}]`));
    const time = duration(tests.reduce((sum, test) => sum + test.micros, 0));
    return [
      element("h3", {}, `${count(tests.length, "test")}, ${time}`),
      table(["Test", "Next run", "Time"], tests, (test) => [name(test), verdict(test), duration(test.micros)], { step: 20, numbers: 1 }),
    ];
  }
}

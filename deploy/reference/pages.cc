#include "core/base/release.h"
#include "core/program/markup.h"
#include "deploy/reference/keys.h"

namespace lockstep {
namespace {

constexpr string_view kLegend =
    "NAME stands for the name of a map's entry. The value of a key marked short may be written in "
    "the place of the map that holds it. A list of one may be written as its value. Every setting "
    "that can be repaired also takes `needs`, a list of results that must be in order first, and "
    "`disruption`: none, restart or reboot.";

struct Row {
  std::string path;
  std::string takes;
  std::string meaning;
};

void AddRows(const std::vector<Key>& keys, const std::string& prefix, std::vector<Row>& rows) {
  for (const Key& key : keys) {
    if (key.is_everywhere) continue;
    const std::string path = absl::StrCat(prefix, key.name, key.entries.empty() ? "" : "[NAME]");
    rows.push_back(
        {path,
         absl::StrCat(key.is_list ? "a list, each " : "", key.keys.empty() ? key.takes : "a map",
                      key.is_short_form ? "; short" : "",
                      key.entries.empty() ? "" : "; NAME is " + key.entries),
         key.meaning});
    AddRows(key.keys, path + ".", rows);
  }
}

std::vector<Row> RowsOf(const std::vector<Key>& keys) {
  std::vector<Row> rows;
  AddRows(keys, "", rows);
  return rows;
}

std::string Table(const std::vector<Key>& keys) {
  std::string text = "| Key | Takes | Meaning |\n|---|---|---|\n";
  for (const auto& [path, takes, meaning] : RowsOf(keys))
    absl::StrAppend(&text, "| `", path, "` | ", TableCell(takes), " | ", TableCell(meaning),
                    " |\n");
  return text;
}

std::string List(const std::vector<Key>& keys) {
  std::string text;
  for (const auto& [path, takes, meaning] : RowsOf(keys))
    absl::StrAppend(&text, ".TP\n.B ", Roff(path), "\n", Roff(meaning), "\n",
                    Roff("Takes " + takes), ".\n");
  return text;
}

}  // namespace

std::string MarkdownReference(const std::vector<Key>& layer, const std::vector<Key>& fleet) {
  return absl::StrCat(
      "# Manifest reference\n\n`deploy/update-manual` writes this page from the schema. "
      "[Manifests](manifests.md) explains how layers merge, and [Settings](settings.md) what is "
      "judged and repaired.\n\n",
      kLegend, "\n\n## A layer\n\n", Table(layer), "\n## The fleet's document\n\n", Table(fleet));
}

std::string ManReference(const std::vector<Key>& layer, const std::vector<Key>& fleet) {
  return absl::StrCat(R"(.TH LOCKSTEP-MANIFEST 5 "" "Lockstep )", Release(),
                      "\"\n.ad l\n.nh\n.SH NAME\nlockstep\\-manifest \\- what a node must be\n"
                      ".SH DESCRIPTION\nEach YAML document is a layer, or the fleet's document.\n",
                      Roff(kLegend), "\n.SH A LAYER\n", List(layer), ".SH THE FLEET'S DOCUMENT\n",
                      List(fleet), ".SH SEE ALSO\n.BR lockstep (1)\n");
}

}  // namespace lockstep

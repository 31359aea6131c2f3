#include "cli/fleet/bmc_sheet.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <ranges>

#include "cli/common/console.h"
#include "cli/common/csv.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"

namespace lockstep {
namespace {

using Columns = std::multimap<std::string, size_t>;  // places, by meaning

struct Sheet {
  CsvRow header;
  Columns columns;
  std::vector<CsvRow> rows;
};

// Empty for a column that is someone else's. A plain "IP" may be the host's, and so is not taken.
std::string MeaningOf(string_view heading) {
  static constexpr std::array<std::pair<const char*, const char*>, 7> kHeadings = {{
      {"node", " node nodename host hostname "},
      {"url", " url bmc bmcurl bmcaddress bmcip bmcipaddress bmchost "},
      {"credential", " credential credentials bmccredential "},
      {"ca", " ca cafile "},
      {"pin", " pin "},
      {"system", " system systemid "},
      {"insecure", " insecure "},
  }};
  std::string word = absl::AsciiStrToLower(heading);
  std::erase_if(word, std::not_fn(absl::ascii_isalnum));
  if (absl::StrContains(word, "passw") || word == "pass" || word == "pwd") return "password";
  for (const auto& [meaning, words] : kHeadings) {
    if (absl::StrContains(words, absl::StrCat(" ", word, " "))) return meaning;
  }
  return "";
}

Columns ColumnsOf(const CsvRow& row) {
  Columns columns;
  for (size_t i = 0; i < row.cells.size(); ++i) columns.emplace(MeaningOf(row.cells[i]), i);
  return columns;
}

bool IsHeader(const CsvRow& row) {
  const Columns columns = ColumnsOf(row);
  return columns.contains("node") && columns.contains("url");
}

// The separator is the one with which there is a header. Titles may stand above that.
absl::StatusOr<Sheet> FindSheet(const std::string& path, string_view bytes) {
  const std::string text = DecodeText(bytes);
  absl::Status failure = absl::InvalidArgumentError(absl::StrCat(
      path, ": no row has the headings node and url; save it as CSV, with a first row such as ",
      "node,url,credential"));
  for (const char separator : {',', ';', '\t', '|'}) {
    const absl::StatusOr<std::vector<CsvRow>> rows = ParseCsv(text, separator);
    if (!rows.ok()) {
      failure = absl::InvalidArgumentError(absl::StrCat(path, ":", rows.status().message()));
    } else if (const auto header = std::ranges::find_if(*rows, IsHeader); header != rows->end()) {
      return Sheet{*header, ColumnsOf(*header), {header + 1, rows->end()}};
    }
  }
  return failure;
}

void CheckHeader(const Sheet& sheet, const Location& where, Diagnostics& diagnostics) {
  for (const auto& [meaning, place] : sheet.columns) {
    const std::string& heading = sheet.header.cells[place];
    if (meaning == "password") {
      diagnostics.Error(where, "passwords do not belong here; delete the column ", Quote(heading),
                        ", and name a credential file on the controller instead");
    } else if (meaning.empty() && !heading.empty()) {
      diagnostics.Warning(where, "the column ", Quote(heading), " is ignored",
                          Suggestion(heading, {"credential", "insecure", "system", "pin"}));
    } else if (!meaning.empty() && sheet.columns.count(meaning) > 1) {
      diagnostics.Error(where, "several columns give the ", meaning, "; keep one");
    }
  }
}

absl::StatusOr<bool> ParseInsecure(string_view cell) {
  if (const std::optional<bool> on = cell.empty() ? false : ParseSwitch(cell)) return *on;
  return absl::InvalidArgumentError(absl::StrCat("insecure is ", Quote(cell), "; write yes or no"));
}

absl::StatusOr<BmcRow> ReadRow(const Sheet& sheet, const CsvRow& row, const Location& where,
                               BmcRow bmc) {
  const auto beyond = row.cells | std::views::drop(sheet.header.cells.size());
  if (!std::ranges::all_of(beyond, &std::string::empty)) {
    return absl::InvalidArgumentError("it has more cells than the header; quote any separator");
  }
  const auto cell = [&](const std::string& meaning) {
    const auto column = sheet.columns.find(meaning);
    const bool present = column != sheet.columns.end() && column->second < row.cells.size();
    return present ? Printable(row.cells[column->second]) : "";
  };
  bmc.source = Printable(where.FileAndLine());
  bmc.node = cell("node");
  bmc.url = cell("url");
  if (!cell("credential").empty()) bmc.credential = cell("credential");
  if (!cell("system").empty()) bmc.system = cell("system");
  ASSIGN_OR_RETURN(const bool insecure, ParseInsecure(cell("insecure")));
  // A row's own trust replaces the default whole.
  if (insecure || !cell("ca").empty() || !cell("pin").empty()) {
    bmc.pin = cell("pin");
    bmc.ca = cell("ca");
    if (!bmc.ca.empty()) bmc.ca = std::filesystem::path(where.file).parent_path() / bmc.ca;
    bmc.insecure = insecure;
  } else if (!cell("insecure").empty()) {
    bmc.insecure = false;
  }
  if (bmc.node.empty()) return absl::InvalidArgumentError("it names no node");
  if (bmc.url.empty()) return absl::InvalidArgumentError(bmc.node + " has no url");
  if (bmc.credential.empty()) {
    return absl::InvalidArgumentError(bmc.node +
                                      " has no credential; name one, or pass --credential");
  }
  return bmc;
}

}  // namespace

absl::StatusOr<std::vector<BmcRow>> ReadBmcSheet(const std::string& path, string_view bytes,
                                                 const BmcRow& defaults) {
  ASSIGN_OR_RETURN(const Sheet sheet, FindSheet(path, bytes));
  Diagnostics diagnostics;
  CheckHeader(sheet, {path, sheet.header.line}, diagnostics);
  std::vector<BmcRow> bmcs;
  for (const CsvRow& row : sheet.rows) {
    if (row.cells == sheet.header.cells || absl::StartsWith(row.cells[0], "#")) continue;
    const Location where = {path, row.line};
    if (absl::StatusOr<BmcRow> bmc = ReadRow(sheet, row, where, defaults); bmc.ok()) {
      bmcs.push_back(*std::move(bmc));
    } else {
      diagnostics.Error(where, bmc.status().message());
    }
  }
  if (!ShowDiagnostics(diagnostics).ok()) return absl::InvalidArgumentError("no BMC was set");
  if (bmcs.empty()) return absl::InvalidArgumentError(path + " has no row below its header");
  return bmcs;
}

}  // namespace lockstep

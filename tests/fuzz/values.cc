// Single values, in manifests and on command lines.

#include <algorithm>
#include <set>

#include "absl/strings/str_split.h"
#include "cli/adoption/filter.h"
#include "controller/web/report_download.h"
#include "core/base/clock.h"
#include "core/catalog/firmware_version.h"
#include "core/catalog/version.h"
#include "core/manifest/formats.h"
#include "core/manifest/host_list.h"
#include "core/manifest/match.h"
#include "core/pki/token.h"
#include "core/report/diff.h"
#include "core/transport/address.h"
#include "tests/fuzz/target.h"

namespace lockstep::fuzz {
namespace {

std::pair<std::string, std::string> Halves(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits('\n', 1));
}

void Formatted(v1::Format format, const std::string& text) {
  const absl::StatusOr<std::string> once = Canonical(format, text);
  // An agent reads again what the command stored.
  Require(!once.ok() || Canonical(format, *once) == once, "a canonical value stays as it is");
}

void Versions(const std::string& text) {
  const auto [a, b] = Halves(text);
  Require((CompareVersions(a, b) < 0) == (CompareVersions(b, a) > 0), "the order is antisymmetric");
  if (const auto wanted = VersionSpec::Parse(a); wanted.ok()) {
    Require(VersionSpec::Parse(wanted->ToString()).value().Matches(b) == wanted->Matches(b),
            "its own spelling means the same");
  }
  FirmwareMatches(a, b).IgnoreError();
}

void Hosts(const std::string& text) {
  HostListContains(text, "gpu042");
  absl::StatusOr<std::vector<std::string>> names = ExpandHostList(text);
  if (!names.ok() || names->size() > 1000) return;
  const std::vector<std::string> again = ExpandHostList(FoldHostList(*names)).value();
  Require(std::set(again.begin(), again.end()) == std::set(names->begin(), names->end()),
          "folding loses and adds no name");
}

void Filter(const std::string& text) {
  v1::NodeList list;
  (*list.add_nodes()->mutable_record()->mutable_status()->mutable_facts())["driver"] = "550.1";
  FilterNodes({text}, list).IgnoreError();
}

void Shown(const std::string& text) {
  const std::string shown = Printable(text);
  Require(std::ranges::none_of(shown, absl::ascii_iscntrl), "no control character is shown");
  Require(Abbreviate(shown, 9).size() <= 9, "an abbreviation keeps its limit");
  Nearest(text, {"persistence"});
  const auto [before, after] = Halves(text);
  UnifiedDiff(before, after);
}

void Times(const std::string& text) {
  ParseSpan(text).IgnoreError();
  ParseMoment(text, absl::UnixEpoch(), DayEdge()).IgnoreError();
}

void ReportArguments(const std::string& text) {
  HttpRequest request;
  for (const string_view line : Lines(text))
    request.query.insert(absl::StrSplit(line, absl::MaxSplits('=', 1)));
  ParseReportArguments(request, absl::UnixEpoch()).IgnoreError();
}

}  // namespace

std::vector<Parser> MakeParsers() {
  v1::Token token;
  token.add_addresses("a:1");
  std::vector<Parser> parsers = {
      {"versions",
       Versions,
       {">=550.90, <551\n1:550.163.01-1~a", "A42 v2.56 (02/10/2022)\n0x2b000590", "R550.*\n550"}},
      {"hosts", Hosts, {"gpu[041-048,050],r[1-2]n[08-11].a,login1"}},
      {"filter", Filter, {"driver<550.163.01", "rack!=r7", "state=ok,stale"}},
      {"text", Shown, {"caf\xc3\xa9\x1b[2J\nb\nc"}},
      {"times", Times, {"1h30m", "2026-03-03T12:00:00+01:00", "2026-03-03", "7d"}},
      {"report",
       ReportArguments,
       {"format=csv\ntable=nodes\nsince=7d\nuntil=2026-03-03\nnodes=a[1-2] b", "at=1h"}},
      {"labels", [](auto& text) { ParseLabels({text}).IgnoreError(); }, {"rack=r7"}},
      {"address", [](auto& text) { Address::Parse(text).IgnoreError(); }, {"[::1]:7443", ":1"}},
      {"token", [](auto& text) { DecodeToken(text).IgnoreError(); }, {EncodeToken(token)}},
  };
  const std::vector<std::string> typed = absl::StrSplit(
      "R550|>=8|0o644|/etc/a|64 GiB|a.service|net/ipv4/a|https://a.example:1/b|-a=b|6.5kW|"
      "1200-1980MHz|3g.40gb|25°C|60%|400Gb/s|4800MT/s|gen5 x16|7.68TB|6817-6819|"
      "2001:db8::/32|192.0.2.0/24|ib*|2.0GHz|1h30m|Mon-Fri 22:00-06:00|/a /",
      '|');
  for (int number = v1::Format_MIN; number <= v1::Format_MAX; ++number) {
    const auto format = static_cast<v1::Format>(number);
    // A zone is looked up among this machine's files.
    if (format != v1::FORMAT_ZONE)
      parsers.push_back({v1::Format_Name(format), std::bind_front(Formatted, format), typed});
  }
  return parsers;
}

}  // namespace lockstep::fuzz

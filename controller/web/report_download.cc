#include "controller/web/report_download.h"

#include "absl/strings/str_join.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/manifest/host_list.h"

namespace lockstep {
namespace {

using Wanted = v1::ReportRequest;

constexpr size_t kLongestHeader = 1000;

// By default, the first after the unspecified one.
template <typename Enum>
absl::StatusOr<Enum> Choice(const HttpRequest& request, const std::string& name) {
  const std::string given = request.Argument(name);
  const auto* type = google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::string> spellings;
  for (int i = 1; i < type->value_count(); ++i) {
    if (spellings.emplace_back(Spelling(*type->value(i))) == given || given.empty())
      return static_cast<Enum>(type->value(i)->number());
  }
  return absl::InvalidArgumentError(absl::StrCat("there is no ", name, " ", Quote(given),
                                                 "; choose from ", absl::StrJoin(spellings, ", ")));
}

std::string ContentTypeOf(Wanted::Format format) {
  if (format == Wanted::FORMAT_JSON) return "application/json";
  return absl::StrCat("text/", NameOf(format), "; charset=utf-8");
}

// Such as "lockstep-nodes-2026-03-03.csv".
std::string FileNameOf(const Wanted& wanted, absl::Time now) {
  const absl::Time until = wanted.has_until() ? std::min(FromProto(wanted.until()), now) : now;
  return absl::StrCat(
      "lockstep-", wanted.format() == Wanted::FORMAT_CSV ? NameOf(wanted.table()) : "report",
      absl::FormatTime("-%Y-%m-%d.", until, absl::UTCTimeZone()), NameOf(wanted.format()));
}

}  // namespace

absl::StatusOr<Wanted> ParseReportArguments(const HttpRequest& request, absl::Time now) {
  Wanted wanted;
  // A misspelt one would quietly give a report of something else.
  const std::vector<std::string> known = {"format", "table", "since", "until", "at", "nodes"};
  for (const auto& [name, value] : request.query) {
    if (std::ranges::count(known, name) == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("a report takes no ", Quote(name), Suggestion(name, known)));
    }
  }
  ASSIGN_OR_RETURN(const auto format, Choice<Wanted::Format>(request, "format"));
  ASSIGN_OR_RETURN(const auto table, Choice<Wanted::Table>(request, "table"));
  wanted.set_format(format);
  if (format == Wanted::FORMAT_CSV) wanted.set_table(table);

  const std::string since = request.Argument("since");
  const std::string until = request.Argument("until");
  const std::string at = request.Argument("at");
  if (!at.empty() && !(since.empty() && until.empty()))
    return absl::InvalidArgumentError(
        "give `at` for a moment, or `since` and `until` for a period");
  if (!since.empty()) {
    ASSIGN_OR_RETURN(const absl::Time time, ParseMoment(since, now, DayEdge::kStart));
    *wanted.mutable_since() = ToProto(time);
  }
  if (const std::string& end = at.empty() ? until : at; !end.empty()) {
    ASSIGN_OR_RETURN(const absl::Time time, ParseMoment(end, now, DayEdge::kEnd));
    *wanted.mutable_until() = ToProto(time);
  }
  const std::string lists = request.Argument("nodes");
  if (const std::string list = absl::StrJoin(Words(lists), ","); !list.empty()) {
    ASSIGN_OR_RETURN(const auto names, ExpandHostList(list));
    wanted.mutable_nodes()->Add(names.begin(), names.end());
  }
  return wanted;
}

absl::StatusOr<HttpResponse> DownloadReport(Auditor& auditor, const Clock& clock,
                                            const HttpRequest& request) {
  const absl::Time now = clock.Now();
  ASSIGN_OR_RETURN(const Wanted wanted, ParseReportArguments(request, now));
  ASSIGN_OR_RETURN(Auditor::Document document, auditor.Report(wanted));
  HttpResponse response{ContentTypeOf(wanted.format()), std::move(document.text)};
  response.headers["Content-Disposition"] =
      absl::StrCat("attachment; filename=\"", FileNameOf(wanted, now), "\"");
  if (!document.problems.empty()) {
    response.headers["Lockstep-Problems"] =
        Abbreviate(Printable(absl::StrJoin(document.problems, "; ")), kLongestHeader);
  }
  return response;
}

}  // namespace lockstep

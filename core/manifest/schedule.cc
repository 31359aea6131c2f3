#include "core/manifest/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/clock.h"

namespace lockstep {
namespace {

constexpr std::array<string_view, 7> kDays = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                              "Friday", "Saturday", "Sunday"};
constexpr int kMinutesInDay = 24 * 60;

std::optional<size_t> ParseDay(string_view text) {
  for (size_t day = 0; day < kDays.size(); ++day) {
    if (text.size() >= 3 && absl::StartsWithIgnoreCase(kDays.at(day), text)) return day;
  }
  return std::nullopt;
}

std::optional<int> ParseTimeOfDay(string_view text) {
  const std::pair<string_view, string_view> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  uint32_t hours = 0;
  uint32_t minutes = 0;
  if (!absl::SimpleAtoi(parts.first, &hours) || parts.second.size() != 2 ||
      !absl::SimpleAtoi(parts.second, &minutes) || minutes > 59 || hours > 24 ||
      hours * 60 + minutes > kMinutesInDay) {
    return std::nullopt;
  }
  return static_cast<int>(hours * 60 + minutes);
}

// Adds "Sat" or "Fri-Mon", if that is what they are.
bool AddDays(string_view from, string_view to, std::bitset<7>& days) {
  const std::optional<size_t> first = ParseDay(from);
  const std::optional<size_t> last = ParseDay(to);
  if (!first || !last) return false;
  for (size_t day = *first; day != *last; day = (day + 1) % kDays.size()) days.set(day);
  days.set(*last);
  return true;
}

}  // namespace

absl::StatusOr<absl::Duration> ParseSpanOrZero(string_view text) {
  if (absl::Duration span; absl::ParseDuration(text, &span) && span == absl::ZeroDuration())
    return span;
  return ParseSpan(text);
}

absl::StatusOr<absl::TimeZone> ParseZone(string_view text) {
  // The library would also take a path, or the zone of whichever machine reads it.
  const bool is_name = IsMadeOf(text, "/_+-") && text[0] != '/' && text != "localtime";
  if (absl::TimeZone zone; is_name && absl::LoadTimeZone(text, &zone)) return zone;
  if (absl::TimeZone any; is_name && !absl::LoadTimeZone("Europe/Oslo", &any)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "this machine has no time zone database to find ", Quote(text), " in; install tzdata"));
  }
  return absl::InvalidArgumentError(
      Quote(text) + " is not in this machine's time zone database; write one such as Europe/Oslo");
}

absl::StatusOr<Share> Share::Parse(string_view text) {
  string_view digits = text;
  Share share{.percent = absl::ConsumeSuffix(&digits, "%")};
  if (digits.find_first_not_of("0123456789. ") == string_view::npos &&
      absl::SimpleAtod(digits, &share.number) &&
      (share.percent ? share.number <= 100
                     : share.number < 1e6 && share.number == std::floor(share.number))) {
    return share;
  }
  return absl::InvalidArgumentError(
      Quote(text) + " is not a number of nodes; write a count or a share, such as 4 or 5%");
}

std::string Share::ToString() const { return absl::StrCat(number, percent ? "%" : ""); }

size_t Share::Of(size_t nodes) const {
  if (!percent || number == 0) return static_cast<size_t>(number);
  // 0.7 is a little less than it says, and 0.7% of 1,000 is still 7.
  return std::max<size_t>(1, static_cast<size_t>(number * static_cast<double>(nodes) / 100 + 1e-9));
}

absl::StatusOr<Window> Window::Parse(string_view text) {
  const auto refuse = [text] {
    return absl::InvalidArgumentError(
        Quote(text) + " is not a window; write days, hours or both, such as Mon-Fri 22:00-06:00");
  };
  Window window;
  bool has_hours = false;
  for (const string_view word : absl::StrSplit(text, absl::ByAnyChar(" ,+"), absl::SkipEmpty())) {
    const std::vector<string_view> range = absl::StrSplit(word, absl::MaxSplits('-', 1));
    if (has_hours) return refuse();
    if (AddDays(range.front(), range.back(), window.days)) continue;
    const std::optional<int> begins = ParseTimeOfDay(range.front());
    const std::optional<int> ends = ParseTimeOfDay(range.back());
    if (!begins || !ends || begins == ends || begins == kMinutesInDay) return refuse();
    window.begins = *begins;
    window.ends = *ends;
    has_hours = true;
  }
  if (window.days.none() && !has_hours) return refuse();
  if (window.days.none()) window.days.set();
  return window;
}

std::string Window::ToString() const {
  std::vector<string_view> names;
  for (size_t day = 0; day < kDays.size() && !days.all(); ++day) {
    if (days[day]) names.push_back(kDays.at(day).substr(0, 3));
  }
  return absl::StrFormat("%s%s%02d:%02d-%02d:%02d", absl::StrJoin(names, "+"),
                         names.empty() ? "" : " ", begins / 60, begins % 60, ends / 60, ends % 60);
}

bool Window::Contains(absl::Time time, absl::TimeZone zone) const {
  const absl::CivilMinute local = absl::ToCivilMinute(time, zone);
  const auto today = static_cast<size_t>(absl::GetWeekday(local));
  const int minute = local.hour() * 60 + local.minute();
  if (begins < ends) return days[today] && begins <= minute && minute < ends;
  return (days[today] && minute >= begins) || (days[(today + 6) % 7] && minute < ends);
}

}  // namespace lockstep

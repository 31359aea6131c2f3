#include "core/catalog/firmware_version.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/catalog/relation.h"
#include "core/catalog/version.h"

namespace lockstep {
namespace {

using Strings = std::vector<std::string>;

// In lower case.
struct Spelling {
  std::string number;
  Strings names;
};

struct Bound {
  unsigned accepted = kSame;  // Relation bits
  Spelling spelling;

  bool NeedsOrder() const { return accepted != kSame && accepted != (kOlder | kNewer); }
};

bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool StartsWithDigit(string_view word) { return !word.empty() && IsDigit(word[0]); }
bool HasDigit(string_view text) { return std::ranges::any_of(text, IsDigit); }
bool IsHex(string_view word) { return std::ranges::all_of(word, absl::ascii_isxdigit); }
bool HasHexPrefix(string_view word) { return absl::StartsWith(word, "0x"); }
bool IsDotted(string_view word) { return StartsWithDigit(word) && absl::StrContains(word, '.'); }
bool IsWhole(string_view word) {
  return StartsWithDigit(word) && IsHex(absl::StripPrefix(word, "0x"));
}

// 02/10/2022 or 2023-07-05.
bool IsDate(string_view word) {
  const auto separators = std::ranges::count_if(word, std::not_fn(IsDigit));
  return separators == 2 && (std::ranges::count(word, '/') == 2 ||
                             (word.size() == 10 && word[4] == '-' && word[7] == '-'));
}

// Less dates, and labels such as "Ver".
Strings SignificantWords(string_view text) {
  constexpr string_view kLabels = " bios date ver ver. version rev build ";
  constexpr string_view kMonths = " jan feb mar apr may jun jul aug sep oct nov dec ";
  const Strings all =
      absl::StrSplit(absl::AsciiStrToLower(text), absl::ByAnyChar(" \t\n()[]:"), absl::SkipEmpty());
  Strings words;
  for (string_view word : all) {
    const std::string spaced = absl::StrCat(" ", word, " ");
    if (absl::StrContains(kMonths, spaced)) break;
    if (word == "-" || absl::StrContains(kLabels, spaced)) continue;
    if (IsDate(word) && all.size() > 1) continue;
    if (word[0] == 'v' && StartsWithDigit(word.substr(1))) word.remove_prefix(1);
    // A build's name may lead its number, as in U8E122J-1.51.
    const string_view head = word.substr(0, word.find('-'));
    if (head != word && !absl::StrContains(head, '.') &&
        std::ranges::any_of(head, absl::ascii_isalpha) && IsDotted(word.substr(head.size() + 1))) {
      words.emplace_back(head);
      word.remove_prefix(head.size() + 1);
    }
    words.emplace_back(word);
  }
  return words;
}

Spelling Spell(string_view text) {
  Strings words = SignificantWords(text);
  if (std::ranges::all_of(words, HasHexPrefix)) return {absl::StrJoin(words, "."), {}};
  auto found = std::ranges::find_if(words, IsDotted);
  if (found == words.end()) found = std::ranges::find_if(words, IsWhole);
  if (found == words.end()) return {"", std::move(words)};
  std::string number = std::move(*found);
  words.erase(found);
  return {std::move(number), std::move(words)};
}

Strings Components(string_view word) { return absl::StrSplit(word, absl::ByAnyChar(".-_+")); }

int CompareHex(string_view a, string_view b) {
  for (string_view* digits : {&a, &b}) {
    absl::ConsumePrefix(digits, "0x");
    digits->remove_prefix(std::min(digits->find_first_not_of('0'), digits->size()));
  }
  if (a.size() != b.size()) return a.size() < b.size() ? -1 : 1;
  return a.compare(b);
}

// The same, if `actual` continues `wanted` by whole components.
Relation Relate(string_view actual, string_view wanted) {
  Strings has = Components(actual);
  const Strings wants = Components(wanted);
  // Whole bytes tell 96.00.6C from 1.4a, whose letter is a revision.
  const bool hex = HasHexPrefix(actual) || HasHexPrefix(wanted) ||
                   std::ranges::all_of(has, [](string_view part) { return part.size() % 2 == 0; });
  has.resize(wants.size(), "0");
  for (size_t i = 0; i < wants.size(); ++i) {
    const bool as_hex =
        hex && IsHex(absl::StripPrefix(has[i], "0x")) && IsHex(absl::StripPrefix(wants[i], "0x"));
    const int order = as_hex ? CompareHex(has[i], wants[i]) : CompareVersions(has[i], wants[i]);
    if (order != 0) return order < 0 ? kOlder : kNewer;
  }
  return kSame;
}

// Names have an order only within one series, which their first letters tell.
string_view Series(string_view name) { return name.substr(0, name.find_first_of("0123456789")); }

// Nothing, if the two cannot be compared.
std::optional<bool> Meets(const Spelling& actual, const Bound& bound) {
  const Spelling& wanted = bound.spelling;
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(actual.names,
                               [&](const std::string& own) { return Relate(own, name) == kSame; });
  };
  const bool same_names = std::ranges::all_of(wanted.names, is_named);
  const bool accepts_others = bound.accepted == (kOlder | kNewer);
  if (!wanted.number.empty()) {
    if (actual.number.empty()) return std::nullopt;
    const Relation relation = Relate(actual.number, wanted.number);
    if (same_names || actual.names.empty()) return (bound.accepted & relation) != 0;
    if (!bound.NeedsOrder()) return accepts_others;
  }
  if (actual.names.empty()) return std::nullopt;
  if (!bound.NeedsOrder()) return same_names != accepts_others;

  // Other names are either another product's, or those of another build of this one.
  const string_view name = wanted.names.front();
  const auto peer = std::ranges::find(actual.names, Series(name), Series);
  if (peer == actual.names.end()) return std::nullopt;
  const Relation relation =
      wanted.number.empty() ? Relate(*peer, name) : Relate(actual.number, wanted.number);
  return (bound.accepted & relation) != 0;
}

absl::StatusOr<std::vector<Bound>> ParseBounds(string_view text) {
  absl::Status refusal = absl::InvalidArgumentError(absl::StrCat(
      Quote(text), " is not a firmware version; write it as its vendor does, or as a range such ",
      R"(as ">=1.4, <2")"));
  std::vector<Bound> bounds;
  for (string_view rest = Trim(text); !rest.empty(); rest = Trim(absl::StripPrefix(rest, ","))) {
    const Comparison comparison = Comparison::Take(rest);
    string_view version = rest.substr(0, rest.find_first_of(",<>=!"));
    rest.remove_prefix(version.size());
    version = absl::StripSuffix(absl::StripSuffix(Trim(version), ".x"), ".*");
    Spelling spelling = Spell(version);
    if (!IsMadeOf(version, " .-_+/:()[]") || absl::EndsWith(version, ".") ||
        absl::StrContains(version, "..") ||
        !(HasDigit(spelling.number) || std::ranges::any_of(spelling.names, HasDigit))) {
      return refusal;
    }
    bounds.push_back({comparison.accepted, std::move(spelling)});
  }
  // Two plain versions, or a decimal comma (1,4), could match nothing at all.
  if (bounds.empty() || std::ranges::count(bounds, unsigned{kSame}, &Bound::accepted) > 1) {
    return refusal;
  }
  return bounds;
}

}  // namespace

absl::StatusOr<bool> FirmwareMatches(string_view wanted, string_view version) {
  ASSIGN_OR_RETURN(const std::vector<Bound> bounds, ParseBounds(wanted));
  const Spelling actual = Spell(version);
  bool matches = true;
  for (const Bound& bound : bounds) {
    const std::optional<bool> met = HasDigit(version) ? Meets(actual, bound) : std::nullopt;
    if (!met) {
      return absl::FailedPreconditionError(
          absl::StrCat(Quote(version), " cannot be compared with ", Quote(wanted),
                       "; write the version as this machine spells it"));
    }
    matches = matches && *met;
  }
  return matches;
}

absl::Status ValidateFirmwareVersion(string_view wanted) { return ParseBounds(wanted).status(); }

}  // namespace lockstep

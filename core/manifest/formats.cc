#include "core/manifest/formats.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/catalog/version.h"
#include "core/manifest/networks.h"
#include "core/manifest/schedule.h"
#include "core/manifest/switch_words.h"

namespace lockstep {
namespace {

constexpr string_view kSizePrefixes = "KMGTP";

absl::Status Refuse(string_view text, const auto&... what_it_is_not) {
  return absl::InvalidArgumentError(absl::StrCat(Quote(text), " is not ", what_it_is_not...));
}

bool HasControl(string_view text) {
  return std::ranges::any_of(text, [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; });
}

bool IsWord(string_view text) { return !HasControl(text) && Words(text).size() == 1; }

absl::StatusOr<std::string> Accept(bool valid, string_view text, string_view what) {
  if (!valid) return Refuse(text, what);
  return std::string(text);
}

absl::StatusOr<std::string> CanonicalPath(string_view text) {
  if (!absl::StartsWith(text, "/")) return Refuse(text, "an absolute path; start it with \"/\"");
  if (HasControl(text)) return Refuse(text, "a usable path; remove its control characters");
  std::string path;
  path.reserve(text.size());
  for (const string_view part : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (part == "..") return Refuse(text, "a plain path; write it without \"..\"");
    if (part.size() > 255) return Refuse(text, "a usable path; a name holds at most 255 bytes");
    if (part != ".") path.append(1, '/').append(part.data(), part.size());
  }
  if (path.empty() || path.size() > 4000) return Refuse(text, "a path that can be managed");
  // Read again, it would be trimmed, and name another file.
  if (Trim(path) != path) return Refuse(text, "a usable path; remove the space from its end");
  return path;
}

absl::StatusOr<std::string> CanonicalMode(string_view text) {
  const string_view digits = absl::StripPrefix(text, "0o");
  uint32_t mode = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (error != std::errc() || end != digits.end() || digits.size() < 3 || mode > 07777) {
    return Refuse(text, "a file mode; write three or four octal digits, such as 0644");
  }
  return FormatMode(mode);
}

bool HasUnitType(string_view name) {
  static constexpr std::array kTypes = {".service", ".socket",    ".timer", ".path", ".target",
                                        ".mount",   ".automount", ".swap",  ".slice"};
  return std::ranges::any_of(kTypes, [&](const char* type) { return absl::EndsWith(name, type); });
}

absl::StatusOr<std::string> CanonicalUnit(string_view text) {
  if (!IsMadeOf(text, ":-_.@\\") || text.size() > 240 || absl::StrContains(".@", text[0])) {
    return Refuse(text, "a unit's name, such as chrony or fstrim.timer");
  }
  if (absl::StrContains(FullUnitName(text), "@.")) {
    return Refuse(text, "an instance of its template; name one, as in getty@tty1");
  }
  const string_view stem = absl::StripSuffix(text, ".service");
  return std::string(HasUnitType(stem) ? text : stem);
}

std::string SwapSeparators(string_view name) {
  std::string swapped(name);
  for (char& c : swapped) {
    if (c == '.' || c == '/') c = c == '.' ? '/' : '.';
  }
  return swapped;
}

bool IsSysctl(string_view text) {
  const std::vector<string_view> parts = absl::StrSplit(text, absl::ByAnyChar("./"));
  return parts.size() >= 2 && text[0] != '-' &&
         std::ranges::all_of(parts, [](string_view part) { return IsMadeOf(part, "_-:@+"); });
}

// It will pass through a shell and GRUB's own parser, so it holds nothing that either interprets.
bool IsKernelArgument(string_view text) {
  const std::string name = KernelArgumentName(text);
  return IsMadeOf(text, "._-=,:/+@%") && IsMadeOf(name, "._") && absl::ascii_isalnum(name[0]) &&
         (text[0] != '-' || !absl::StrContains(text, '='));
}

// A whole number above zero with `unit`, in any case, or with none.
std::optional<uint32_t> Quantity(string_view text, string_view unit) {
  if (absl::EndsWithIgnoreCase(text, unit)) text.remove_suffix(unit.size());
  text = absl::StripSuffix(absl::StripSuffix(Trim(text), ".00"), ".0");  // as nvidia-smi prints it
  uint32_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number == 0 || number > 100'000) return std::nullopt;
  return number;
}

absl::StatusOr<std::string> CanonicalClocks(string_view text) {
  if (ParseSwitch(text) == false) return "off";
  ASSIGN_OR_RETURN(const ClockRange range, ParseClocks(text));
  return absl::StrCat(range.least == range.most ? "" : absl::StrCat(range.least, "-"), range.most,
                      "MHz");
}

absl::StatusOr<std::string> CanonicalMig(string_view text) {
  if (const std::optional<bool> on = ParseSwitch(text)) return *on ? "on" : "off";
  const std::string profile = absl::AsciiStrToLower(text);
  return Accept(IsMadeOf(profile, ".+-") && absl::ascii_isdigit(profile[0]) &&
                    absl::StrContains(profile, "g.") && absl::StrContains(profile, "gb"),
                profile, "on, off, or a MIG profile such as 3g.40gb");
}

absl::StatusOr<std::string> CanonicalCount(string_view text) {
  string_view digits = text;
  const bool at_least = absl::ConsumePrefix(&digits, ">=");
  uint32_t count = 0;
  if (!absl::SimpleAtoi(digits, &count)) return Refuse(text, R"(a count, such as 8 or ">=8")");
  return absl::StrCat(at_least ? ">=" : "", count);
}

absl::StatusOr<std::string> CanonicalVlan(string_view text) {
  if (uint32_t id = 0; absl::SimpleAtoi(text, &id) && id >= 1 && id <= 4094)
    return absl::StrCat(id);
  if (ParseSwitch(text) == true) return "on";
  return Refuse(text, "a VLAN; write on, or its number from 1 to 4094");
}

template <typename Value>
absl::StatusOr<std::string> Respelt(string_view text) {
  ASSIGN_OR_RETURN(const Value value, Value::Parse(text));
  return value.ToString();
}

absl::StatusOr<std::string> CheckUrl(string_view text) {
  static constexpr std::array kSchemes = {"https://", "http://", "file:/", "socks5h://"};
  const bool known = std::ranges::any_of(kSchemes, [&](string_view scheme) {
    return absl::StartsWith(text, scheme) && text.size() > scheme.size();
  });
  const string_view rest = text.substr(std::min(text.size(), text.find("//") + 2));
  if (known && absl::StrContains(rest.substr(0, rest.find('/')), '@')) {
    return absl::InvalidArgumentError(
        "a password in a URL would show in reports; put it in a sensitive file, such as "
        "/etc/apt/auth.conf.d/site.conf");
  }
  return Accept(known && IsWord(text) && text.find_first_of("\"\\") == string_view::npos, text,
                "a URL, such as https://mirror.example/cuda");
}

}  // namespace

absl::StatusOr<std::string> Canonical(v1::Format format, string_view text) {
  if (format == v1::FORMAT_TEXT) return std::string(text);
  text = Trim(text);
  switch (format) {
    case v1::FORMAT_VERSION:
      return Respelt<VersionSpec>(text);
    case v1::FORMAT_LIMIT: {
      ASSIGN_OR_RETURN(const uint64_t bytes, ParseLimit(text));
      return FormatLimit(bytes);
    }
    case v1::FORMAT_FILE_MODE:
      return CanonicalMode(text);
    case v1::FORMAT_PATH:
      return CanonicalPath(text);
    case v1::FORMAT_UNIT:
      return CanonicalUnit(text);
    case v1::FORMAT_URL:
      return CheckUrl(text);
    case v1::FORMAT_SYSCTL:
      if (!IsSysctl(text)) return Refuse(text, "a kernel parameter, such as vm.swappiness");
      return CanonicalSysctl(text);
    case v1::FORMAT_PACKAGE:
      return Accept(IsMadeOf(text, "+-._:") && absl::ascii_isalnum(text[0]) && text.back() != '-',
                    text, "a package's name; give any version as its value");
    case v1::FORMAT_NAME:
    case v1::FORMAT_SECRET:
      return Accept(IsMadeOf(text, "-_.") && absl::ascii_isalnum(text[0]) && text.size() <= 128,
                    text, R"(a name; use letters, digits, "-", "_" and ".")");
    case v1::FORMAT_ACCOUNT:
      return Accept(IsMadeOf(text, "-_.@$\\"), text, "a user's or group's name or number");
    case v1::FORMAT_KERNEL_ARGUMENT:
      return Accept(
          IsKernelArgument(text), text,
          "a kernel argument; write NAME, NAME=VALUE or -NAME, in letters, digits and ._-,:/+@%");
    case v1::FORMAT_POWER:
    case v1::FORMAT_CELSIUS:
    case v1::FORMAT_PERCENT:
    case v1::FORMAT_RATE:
    case v1::FORMAT_TRANSFERS:
    case v1::FORMAT_FREQUENCY:
    case v1::FORMAT_GENERATION:
      return CanonicalQuantity(format, text);
    case v1::FORMAT_SIZE:
      return Respelt<Size>(text);
    case v1::FORMAT_LINK:
      return Respelt<PcieLink>(text);
    case v1::FORMAT_PORT:
      return Respelt<PortRange>(text);
    case v1::FORMAT_SOURCE:
      return absl::EqualsIgnoreCase(text, "members") ? "members" : Respelt<Network>(text);
    case v1::FORMAT_INTERFACE:
      return Accept(IsMadeOf(absl::StripSuffix(text, "*"), "-_.") && absl::ascii_isalnum(text[0]) &&
                        text.size() < 16,
                    text, "an interface's name, such as eth0 or ib*");
    case v1::FORMAT_SPAN:
      RETURN_IF_ERROR(ParseSpanOrZero(text).status());
      return std::string(text);
    case v1::FORMAT_ZONE:
      RETURN_IF_ERROR(ParseZone(text).status());
      return std::string(text);
    case v1::FORMAT_SHARE:
      return Respelt<Share>(text);
    case v1::FORMAT_WINDOW:
      return Respelt<Window>(text);
    case v1::FORMAT_VLAN:
      return CanonicalVlan(text);
    case v1::FORMAT_CLOCKS:
      return CanonicalClocks(text);
    case v1::FORMAT_MIG:
      return CanonicalMig(text);
    case v1::FORMAT_COUNT:
      return CanonicalCount(text);
    case v1::FORMAT_MODULE:
      if (!IsMadeOf(text, "-_") || text[0] == '-' || text.size() > 64) {
        return Refuse(text, "a name that a kernel module can have, such as ib_umad");
      }
      return KernelArgumentName(text);
    case v1::FORMAT_WORD:
      return Accept(IsWord(text), text, "one word");
    default:
      return Accept(!text.empty() && !HasControl(text), text, "one line of text");
  }
}

std::optional<bool> ParseSwitch(string_view text) {
  const std::string word = absl::AsciiStrToLower(Trim(text));
  for (const auto& [on, off] : kSwitchWords) {
    if (word == on || word == off) return word == on;
  }
  return std::nullopt;
}

absl::StatusOr<uint64_t> ParseLimit(string_view text) {
  const std::string upper = absl::AsciiStrToUpper(Trim(text));
  if (upper == "UNLIMITED" || upper == "INFINITY" || upper == "-1") return kUnlimited;
  const size_t digits = std::min(upper.find_first_not_of("0123456789"), upper.size());
  const string_view unit = Trim(string_view(upper).substr(digits));
  const string_view prefix = absl::StripSuffix(absl::StripSuffix(unit, "IB"), "B");
  const size_t power = prefix.size() == 1 ? kSizePrefixes.find(prefix) + 1 : 0;
  uint64_t number = 0;
  if (!absl::SimpleAtoi(upper.substr(0, digits), &number) || number == 0 ||
      (power == 0 && unit != "B") || number > (kUnlimited >> (10 * power + 1))) {
    return Refuse(text, "a limit; write unlimited, or a whole size with its unit, such as 64GiB");
  }
  return number << (10 * power);
}

std::string FormatLimit(uint64_t bytes) {
  if (bytes == kUnlimited) return "unlimited";
  size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power < kSizePrefixes.size(); ++power) bytes /= 1024;
  if (power == 0) return absl::StrCat(bytes, "B");
  return absl::StrCat(bytes, kSizePrefixes.substr(power - 1, 1), "iB");
}

absl::StatusOr<ClockRange> ParseClocks(string_view text) {
  const size_t dash = text.find_first_of("-,");
  const std::optional<uint32_t> least = Quantity(Trim(text.substr(0, dash)), "MHz");
  const std::optional<uint32_t> most = Quantity(text.substr(dash + 1), "MHz");
  if (least && most && least <= most) return ClockRange{*least, *most};
  return Refuse(text, "a clock; write one such as 1980MHz, a range such as 1200-1980MHz, or off");
}

std::string FormatMode(uint32_t mode) { return absl::StrFormat("%04o", mode); }

std::string FullUnitName(string_view name) {
  return absl::StrCat(name, HasUnitType(name) ? "" : ".service");
}

std::string KernelArgumentName(string_view argument) {
  argument = absl::StripPrefix(argument, "-");
  std::string name(argument.substr(0, argument.find('=')));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string CanonicalSysctl(string_view name) {
  return name.find('/') < name.find('.') ? SwapSeparators(name) : std::string(name);
}

std::string SysctlPath(string_view name) { return "/proc/sys/" + SwapSeparators(name); }

}  // namespace lockstep

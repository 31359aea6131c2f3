#pragma once

#include <string>

#include "absl/strings/str_replace.h"
#include "core/base/text.h"

namespace lockstep {

// One line of text for a man page.
inline std::string Roff(string_view text) {
  return "\\&" +
         absl::StrReplaceAll(
             text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", ""}, {"°", "\\(de"}});
}

// For a cell of a Markdown table.
inline std::string TableCell(string_view text) {
  return absl::StrReplaceAll(text, {{"|", "\\|"}, {"*", "\\*"}});
}

}  // namespace lockstep

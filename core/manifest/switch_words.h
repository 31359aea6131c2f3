#pragma once

#include <array>
#include <utility>

namespace lockstep {

// What people type for on and for off, in lower case.
inline constexpr auto kSwitchWords =
    std::to_array<std::pair<const char*, const char*>>({{"on", "off"},
                                                        {"true", "false"},
                                                        {"yes", "no"},
                                                        {"y", "n"},
                                                        {"enabled", "disabled"},
                                                        {"enable", "disable"},
                                                        {"1", "0"}});

}  // namespace lockstep

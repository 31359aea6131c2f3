// Makes a machine in memory into a GPU server, from a list of its parts.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "tests/sim/machine.h"

namespace lockstep::sim {

struct Tier {
  std::string kind;
  int count = 0;
  double terabytes = 0;
  std::string level;  // of their array, if they are in one
};

struct System {
  std::string name;
  std::string gpu;  // its PCI vendor and device
  int gpus = 0;
  int nvswitches = 0;
  std::string cpu = "AMD EPYC 9554 64-Core Processor";
  int cores = 128;
  int modules = 16;
  uint32_t module_gigabytes = 128;
  std::vector<Tier> tiers = {{"ssd", 1, 0.96}};
  int ports = 0;
  int rate = 400;
  int supplies = 4;
  std::string driver = "580.95.05";

  bool IsNvidia() const { return gpu.starts_with("10de"); }
};

inline void PrintTo(const System& system, std::ostream* out) {
  for (const char c : system.name) *out << (c == '-' ? '_' : c);
}

// All sound, as sysfs and the vendors' tools show them. Its first GPU is at 0000:18:00.0.
void Assemble(const System& system, MemoryMachine& machine);

// Boots Ubuntu with the driver and PyTorch, and offers the packages of the rest of the stack.
void InstallSoftware(const System& system, MemoryMachine& machine);

}  // namespace lockstep::sim

// Gives a machine in memory kernels, modules, a boot loader and the programs that change them.
#pragma once

#include <string>
#include <vector>

#include "tests/sim/machine.h"

namespace lockstep::sim {

constexpr const char* kOldKernel = "6.1.0-9-amd64";
constexpr const char* kNewKernel = "6.1.0-30-amd64";

// Both run kOldKernel, with nouveau loaded for a device, and ib_umad to be had.
void BootDebian(MemoryMachine& machine);
// By Boot Loader Specification entries, with grubby and dracut.
void BootWithGrubby(MemoryMachine& machine);

// Its image, initramfs and modules. Installing it makes it the default, as real ones do.
Package KernelPackage(const std::string& release);

// As DKMS installs one. A module for a device loads at boot unless the initramfs blocks it.
void AddModule(MemoryMachine& machine, const std::string& kernel, const std::string& name);
void AddDeviceFor(MemoryMachine& machine, const std::string& module);

// As `modprobe NAME`, with its options.
bool LoadModule(MemoryMachine& machine, const std::string& name);

}  // namespace lockstep::sim

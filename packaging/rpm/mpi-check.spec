# The plugin loads only into the Slurm release whose headers are installed.
%global slurm_release %(printf '%%d.%%02d' $(awk '/define SLURM_VERSION_NUMBER/ {print substr($3, 1, 4), "0x" substr($3, 5, 2)}' %{_includedir}/slurm/slurm_version.h))

# The shim has the sonames of Slurm's libraries, and must never satisfy a dependency on those.
%global __provides_exclude_from ^%{_libdir}/mpi-check/.*$

# RHEL 8's PMIx 2.2 is too old. A site there that has a newer one builds --with pmix.
%if 0%{?rhel} == 8
%bcond_with pmix
%else
%bcond_without pmix
%endif

Name:           mpi-check
Version:        0.2.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        Check and bridge the PMI of MPI programs under Slurm
License:        MIT
Source0:        %{name}-%{version}.tar.gz

# BaseOS and AppStream
BuildRequires:  cmake >= 3.18, gcc-c++, make, pkgconfig, libevent-devel
# CRB, which RHEL 8's rebuilds call PowerTools. RHEL 9 has hwloc-devel in AppStream.
BuildRequires:  glibc-static, libstdc++-static, hwloc-devel >= 2
# EPEL
BuildRequires:  cli11-devel >= 1.8, fmt-devel >= 6.2, json-devel >= 3.6
# The site's own, or EPEL 9's. EPEL 8 has only Slurm 20.11.
BuildRequires:  slurm-devel >= 22.05
%if %{with pmix}
# pmix-devel, in RHEL 9's AppStream
BuildRequires:  pkgconfig(pmix) >= 3.2
%endif
Suggests:       slurm-libpmi

%description
An MPI program that does not speak the PMI flavor that Slurm serves aborts,
hangs, or runs as separate copies of rank 0. mpi-check finds out what a program
expects, and serves that. This package has the mpi-check command, the agent, the
hub and the PMI libraries.

%package slurm-plugin
Summary:        Slurm plugin that adds srun --mpi-check
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       slurm >= %{slurm_release}, slurm < %{slurm_release}.99

%description slurm-plugin
With this SPANK plugin, srun, sbatch and salloc take the --mpi-check option.
Installing it does not enable it; see spank_mpi_check(8).

%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=%{_prefix} \
  -DCMAKE_INSTALL_LIBDIR=%{_lib} -DSlurm_ROOT=%{_prefix} \
  -DMPI_CHECK_PMIX=%{?with_pmix:ON}%{!?with_pmix:OFF}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

%files
%license LICENSE
%doc README.md CHANGELOG.md docs
%{_bindir}/mpi-check
%dir %{_libdir}/mpi-check
%{_libdir}/mpi-check/mpi-check-*
%{_libdir}/mpi-check/shim
%dir %{_datadir}/mpi-check
%{_datadir}/mpi-check/*.nhc
%{_datadir}/mpi-check/*.sh
%{_datadir}/bash-completion/completions/mpi-check
%{_mandir}/man1/mpi-check.1*

%files slurm-plugin
%{_libdir}/mpi-check/spank_mpi_check.so
%{_datadir}/mpi-check/mpi-check.conf
%{_mandir}/man8/spank_mpi_check.8*

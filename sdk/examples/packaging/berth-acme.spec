# SPDX-License-Identifier: MIT
# In the driver's folder: rpmbuild -bb --build-in-place berth-acme.spec
# The package needs no scripts: Berth's own restarts the daemon when the driver folder changes.

%global driverdir %{_libdir}/berth/drivers
# A driver is no library for other packages to use.
%global __provides_exclude_from ^%{driverdir}/
%global debug_package %{nil}

Name:           berth-acme
Version:        0.1.0
Release:        1%{?dist}
Summary:        Acme storage for the Berth volume manager
License:        LicenseRef-Proprietary
BuildRequires:  gcc make pkgconfig(berth-driver)
Requires:       berth-driver-abi-1

%description
This driver lets Berth serve volumes of the type "acme".

%build
%set_build_flags
%make_build

%install
%make_install DRIVERDIR=%{driverdir}

%files
%{driverdir}/acme.so

# SPDX-License-Identifier: MIT

# Fedora's place for units, for a builder that lacks systemd's macros.
%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}
%global driverdir %{_libdir}/berth/drivers
%global __provides_exclude_from ^%{driverdir}/

Name:           berth
Version:        0.1.0
Release:        1%{?dist}
Summary:        Volume manager that keeps storage mounted as declared
License:        MIT
Source0:        berth-%{version}.tar.gz

BuildRequires:  gcc gcc-c++ make nng-devel scdoc systemd-rpm-macros
BuildRequires:  pkgconfig(blkid) pkgconfig(cmocka) pkgconfig(glib-2.0) pkgconfig(jansson)
BuildRequires:  pkgconfig(libarchive) pkgconfig(libzstd) pkgconfig(zlib)
BuildRequires:  pkgconfig(libcryptsetup)
BuildRequires:  pkgconfig(libconfig) pkgconfig(libcurl) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libsystemd) pkgconfig(mount) pkgconfig(sqlite3)
BuildRequires:  pkgconfig(libnghttp2) pkgconfig(libprotobuf-c) protobuf-c-compiler
# berthd opens the three libraries when it needs them, so rpmbuild does not see them.
Requires:       e2fsprogs libmicrohttpd%{?_isa} systemd-libs%{?_isa}
Recommends:     libcurl%{?_isa} cryptsetup-libs%{?_isa}
Suggests:       btrfs-progs xfsprogs
Provides:       berth-driver-abi-1

%description
Berth attaches, formats, mounts, grows and reclaims the volumes that its
configuration declares, for services and containers, and keeps them so through
crashes and reboots. This package has the daemon, berthctl, and the drivers for
folders, image files and local disks.

%package nfs
Summary:        NFS driver for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release} nfs-utils

%description nfs
Lets Berth mount NFS exports as volumes, and make a folder on an export for
each claim.

%package iscsi
Summary:        iSCSI driver for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release} iscsi-initiator-utils
Suggests:       device-mapper-multipath

%description iscsi
Lets Berth log in to iSCSI targets and use their disks as volumes, with CHAP
and over several paths.

%package lvm
Summary:        LVM driver for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release}
Recommends:     lvm2 device-mapper-persistent-data

%description lvm
Lets Berth use logical volumes, and make a thick or thin one for each claim,
with snapshots of the thin ones.

%package mount
Summary:        Driver for any filesystem, for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release} util-linux

%description mount
Lets Berth use whatever mount(8) can mount and no other driver serves, such as
tmpfs and FUSE filesystems.

%package btrfs
Summary:        Btrfs driver for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release}
Recommends:     btrfs-progs

%description btrfs
Lets Berth use btrfs subvolumes, and make one for each claim, with a size
limit and instant snapshots.

%package smb
Summary:        SMB driver for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release}
Recommends:     cifs-utils

%description smb
Lets Berth mount the shares of Windows and Samba servers as volumes, and make
a folder on a share for each claim.

%package csi
Summary:        Container Storage Interface for the Berth volume manager
Requires:       berth-driver-abi-1 berth%{?_isa} >= %{version}-%{release}

%description csi
Has a CSI plugin, through which Kubernetes uses any of Berth's drivers, and a
driver, through which Berth uses any vendor's CSI plugin.

%package devel
Summary:        Header and examples for writing Berth storage drivers
Recommends:     berth

%description devel
A driver is one shared object that teaches the Berth volume manager a type of
storage. This package has its header and three examples.

%prep
%autosetup

%build
%configure --with-cryptsetup --with-csi --with-curl --with-microhttpd --with-systemd \
    --with-systemdunitdir=%{_unitdir} --docdir=%{_docdir}/berth
%make_build

%install
%make_install
install -D -m 644 conf/berth.conf %{buildroot}%{_sysconfdir}/berth/berth.conf
install -d %{buildroot}%{_sysconfdir}/berth/conf.d

%check
%make_build check

# The other units are never restarted or stopped: services and the shutdown depend on them.
%post
%{?systemd_post:%systemd_post berthd.service berth-trim.timer}

%preun
%{?systemd_preun:%systemd_preun berthd.service berth-trim.timer}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart berthd.service}

%preun csi
%{?systemd_preun:%systemd_preun berth-csi.service}

%postun csi
%{?systemd_postun_with_restart:%systemd_postun_with_restart berth-csi.service}

# A package has changed the folder of drivers. A restart unmounts nothing.
%transfiletriggerin -- %{driverdir}
systemctl try-restart berthd.service || :

%transfiletriggerpostun -- %{driverdir}
systemctl try-restart berthd.service || :

%files
%license LICENSE
%dir %{_docdir}/berth
%doc %{_docdir}/berth/*.conf
%doc %{_docdir}/berth/*.md
%doc %{_docdir}/berth/LICENSE
%doc %{_docdir}/berth/man
%dir %{_sysconfdir}/berth
%dir %{_sysconfdir}/berth/conf.d
%config(noreplace) %{_sysconfdir}/berth/berth.conf
%{_bindir}/*
%{_sbindir}/*
%{_libexecdir}/berth
%dir %{_datadir}/berth
%{_datadir}/berth/berth-alerts.yml
%{_unitdir}/*
%dir %{_libdir}/berth
%dir %{driverdir}
%{driverdir}/block.so
%{driverdir}/host-path.so
%{driverdir}/loop-block.so
%{_datadir}/bash-completion/completions/*
%{_datadir}/zsh/site-functions/*
%{_mandir}/man[158]/*
%exclude %{_sbindir}/berth-csi
%exclude %{_unitdir}/berth-csi.service
%exclude %{_mandir}/man8/berth-csi.8*
%{_mandir}/man7/berth-block.7*
%{_mandir}/man7/berth-host-path.7*
%{_mandir}/man7/berth-loop-block.7*

%files nfs
%{driverdir}/nfs.so
%{_mandir}/man7/berth-nfs.7*

%files iscsi
%{driverdir}/iscsi.so
%{_mandir}/man7/berth-iscsi.7*

%files lvm
%{driverdir}/lvm.so
%{_mandir}/man7/berth-lvm.7*

%files mount
%{driverdir}/mount.so
%{_mandir}/man7/berth-mount.7*

%files btrfs
%{driverdir}/btrfs.so
%{_mandir}/man7/berth-btrfs.7*

%files smb
%{driverdir}/smb.so
%{_mandir}/man7/berth-smb.7*

%files csi
%doc %{_docdir}/berth/kubernetes
%{_sbindir}/berth-csi
%{_unitdir}/berth-csi.service
%{driverdir}/csi.so
%{_mandir}/man7/berth-csi.7*
%{_mandir}/man8/berth-csi.8*

%files devel
%license LICENSE
%dir %{_docdir}/berth
%doc %{_docdir}/berth/examples
%{_includedir}/berth
%{_libdir}/pkgconfig/berth-driver.pc
%{_mandir}/man7/berth-driver.7*

%changelog
* Fri Dec 25 2026 Berth maintainers <maintainers@users.noreply.berth.example> - 0.1.0-1
- First release.

"""Fixture packages, built on a node in its own format, and its package manager as an operator uses it."""

from dataclasses import dataclass

FOLDER = "/srv/fixtures"


@dataclass(frozen=True)
class Package:
    """A relation is `NAME`, `NAME >= VERSION` or `NAME = VERSION`; ` | ` parts alternatives."""

    name: str
    needs: tuple = ()
    provides: tuple = ()
    conflicts: tuple = ()
    #: Only RPM has these.
    obsoletes: tuple = ()


class Node:
    def __init__(self, cluster, name, packages):
        self.name, self.host, self.fixtures = name, cluster.on(name), {package.name for package in packages}
        self.write = lambda path, text: cluster.write(name, path, text)
        self.run(f"rm -rf {FOLDER}; mkdir -p {FOLDER}/repository")
        self.publish(packages)

    def run(self, command):
        done = self.host.run("sh -ec %s", command)
        assert done.rc == 0, done
        return done.stdout

    def installed(self):
        return set(self.run(self.LIST).split()) & self.fixtures

    def install(self, *names):
        self.run(f"{self.MANAGER} install {' '.join(names)}")

    def autoremove(self):
        self.run(f"{self.MANAGER} autoremove")

    def history(self):
        """The packages, in the order of their installation."""
        return self.run(f"cat {FOLDER}/history").split()

    def reset(self):
        if names := self.installed():
            self.run(f"{self.REMOVE} {' '.join(names)}")
        self.run(f": >{FOLDER}/history")


class DnfNode(Node):
    MANAGER, REMOVE, LIST = "dnf --assumeyes", "rpm --erase", r"rpm -qa --queryformat '%{NAME}\n'"

    def publish(self, packages):
        spec = "Name: fixtures\nVersion: 1\nRelease: 1\nSummary: Fixtures\nLicense: MIT\nBuildArch: noarch\n"
        self.write(f"{FOLDER}/all.spec", f"{spec}%description\n{''.join(map(self.subpackage, packages))}")
        self.run(
            f"cd {FOLDER}; rpmbuild -bb --define '_topdir {FOLDER}' --define '_rpmdir repository' all.spec;"
            "createrepo_c repository; mkdir -p /etc/yum.repos.d /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever"
        )
        self.write(
            "/etc/yum.repos.d/fixtures.repo",
            f"[fixtures]\nname=Fixtures\nbaseurl=file://{FOLDER}/repository\ngpgcheck=0\n",
        )
        self.run("dnf clean all")

    def subpackage(self, package):
        lines = [f"%package -n {package.name}", "Summary: Fixture"]
        lines += [f"Requires: {self.relation(need)}" for need in package.needs]
        for field in ("provides", "conflicts", "obsoletes"):
            lines += [f"{field}: {self.relation(other)}" for other in getattr(package, field)]
        lines += [f"%description -n {package.name}", f"%files -n {package.name}"]
        # This node's RPM database has no shell.
        lines += [f"%post -n {package.name} -p <lua>", f'local log = io.open("{FOLDER}/history", "a")']
        return "\n".join([*lines, f'log:write("{package.name}\\n") log:close()', ""])

    def relation(self, text):
        if "|" in text:
            return f"({' or '.join(map(self.relation, text.split(' | ')))})"
        name, space, version = text.partition(" ")
        return f"{name}.so.0()(64bit){space}{version}" if name.startswith("lib") else text


class AptNode(Node):
    MANAGER, REMOVE, LIST = "apt-get --yes", "dpkg --purge", r"dpkg-query -W -f '${Package}\n'"

    def publish(self, packages):
        for package in packages:
            fields = {"Package": package.name, "Version": "1", "Architecture": "all"}
            fields |= {"Maintainer": "Nobody", "Description": "Fixture"}
            relations = {
                "Depends": package.needs,
                "Provides": package.provides,
                "Conflicts": package.conflicts,
            }
            fields |= {
                field: ", ".join(map(self.relation, some)) for field, some in relations.items() if some
            }
            control = "".join(f"{field}: {value}\n" for field, value in fields.items())
            self.run(
                f"cd {FOLDER}; mkdir -p root/DEBIAN; printf '{control}' >root/DEBIAN/control;"
                f"printf '#!/bin/sh\necho {package.name} >>{FOLDER}/history\n' >root/DEBIAN/postinst;"
                "chmod 755 root/DEBIAN/postinst; dpkg-deb --build root repository"
            )
        self.run("rm -f /etc/apt/sources.list.d/*")
        self.write("/etc/apt/sources.list", f"deb [trusted=yes] file:{FOLDER}/repository ./\n")
        self.run(f"cd {FOLDER}/repository; apt-ftparchive packages . >Packages; apt-get update")

    def relation(self, text):
        if "|" in text:
            return " | ".join(map(self.relation, text.split(" | ")))
        name, _, version = text.partition(" ")
        return f"{name} ({version})" if version else name

"""Workers that the head starts and stops. The second worker is the site's own, and the third is the cloud's."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from lab import containers
from lab.shell import wait_for

HEAD, W2, SPARE, CLOUD = "roost-head", "roost-w2", "roost-w3", "cloud1"
IMAGE = "opt/roost usr/local/bin/roost var/lib/roost etc/passwd etc/group etc/shadow etc/systemd/system"


class Provider(ThreadingHTTPServer):
    """Stands for both a cloud's API and a power switch, on the controller's address in the lab."""

    def __init__(self, site):
        address = site.on(HEAD).check_output("echo $SSH_CONNECTION").split()[0]
        super().__init__((address, 0), Request)
        self.site, self.calls, self.user_data = site, [], []
        self.call = f'curl -sSf -H "Key: $API_KEY" --data-binary @- http://{address}:{self.server_port}'

    def start(self, name, user_data):
        if name == W2:
            containers.start(self.site.lab, W2)
            return
        self.user_data.append(user_data)
        containers.replace(self.site.lab, SPARE)
        self.site.on(SPARE).check_output("tar -xf /home/image.tar -C / && systemctl daemon-reload")
        self.site.on(SPARE).check_output("sh -c %s", user_data)

    def stop(self, name, _):
        containers.stop(self.site.lab, W2 if name == W2 else SPARE)


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        _, verb, name = self.path.split("/")
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        assert self.headers["Key"] == "key-of-the-site"
        self.server.calls.append(f"{verb} {name}")
        getattr(self.server, verb)(name, body)
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def provider(desk):
    with Provider(desk.site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        commands = {
            "roost_start_command": f'echo "echo $ROOST_TOKEN | roost enrol" | {server.call}/start/$ROOST_NODE',
            "roost_stop_command": f"{server.call}/stop/$ROOST_NODE",
            "roost_idle_time": "4s",
        }
        inventory = {
            "roost_head": {"vars": {"roost_secrets": {"API_KEY": "key-of-the-site"}}},
            "roost_workers": {"hosts": {W2: commands}},
            "roost_cloud": {"hosts": {CLOUD: commands | {"roost_properties": {"rented": True}}}},
        }
        (desk.inventory / "more.yml").write_text(yaml.safe_dump(inventory))
        yield server
        server.shutdown()
        (desk.inventory / "more.yml").unlink()
        containers.start(desk.site.lab, W2)
        desk.play("site")


def until_off(site, *names):
    wait_for(lambda: all(site.node(name)["power"] == "off" for name in names), f"{names} to be off", 180)


def test_a_new_kind_of_machine_is_tried_once_and_idle_workers_are_stopped(desk, provider):
    site = desk.site
    containers.replace(site.lab, SPARE)
    desk.play("image", "-e", f"ansible_host={SPARE}", target=CLOUD)
    assert not site.on(SPARE).file("/etc/roost/pki").exists
    site.on(SPARE).check_output(f"tar -cf /home/image.tar -C / {IMAGE}")
    desk.play("site", "--limit", HEAD)
    wait_for(lambda: f"stop {CLOUD}" in provider.calls, "the first machine to come and go", 180)
    until_off(site, W2, CLOUD)
    assert sorted(provider.calls) == [f"start {CLOUD}", f"stop {CLOUD}", f"stop {W2}"]
    assert site.node(CLOUD)["attributes"]["rented"] is True
    assert json.loads(site.on(HEAD).check_output("roost status --json"))["problems"] == []
    assert "no worker" in site.folder().run("roost run --cpus 500 -- true").stderr


def test_a_job_starts_the_machine_that_it_needs_and_a_token_works_once(desk, provider):
    site, folder = desk.site, desk.site.folder(under="/tmp")
    del provider.calls[:]
    folder.write("job", "#!/bin/sh\necho $ROOST_NODE; cat question\n")
    folder.write("question", "transferred")
    site.on(HEAD).check_output(f"roost wake --for 1h {CLOUD}")
    job = folder.submit("--requirements rented --input question job")
    assert job.stdout().split() == [CLOUD, "transferred"]

    machine = site.on(SPARE)
    machine.check_output("systemctl stop roost-worker; mv /etc/roost /home/first-life")
    for user_data in provider.user_data:
        assert "the token has been used" in machine.run("sh -c %s", user_data).stderr
    machine.check_output("rm -r /etc/roost; cp -a /home/first-life /etc/roost; systemctl start roost-worker")
    site.on(HEAD).check_output(f"systemctl restart roost-head; roost wake --for 0 {CLOUD}")
    until_off(site, CLOUD)
    assert provider.calls == [f"start {CLOUD}", f"stop {CLOUD}"]

    # This time demand alone starts it, and a copy of the earlier machine is not taken for it.
    job = site.folder().run("roost run --requirements rented -- printenv ROOST_NODE")
    assert job.stdout.strip() == CLOUD
    site.on(HEAD).check_output(f"roost wake --for 1h {CLOUD}")
    machine.check_output("cp /home/first-life/pki/* /etc/roost/pki; systemctl restart roost-worker")
    wait_for(lambda: "of an earlier" in machine.check_output("journalctl -u roost-worker -n 3"), "a refusal")


def test_the_sites_own_machine_is_switched_on_for_a_job(desk, provider):
    run = f"roost run --requirements 'Machine == \"{W2}\"' -- hostname"
    assert desk.site.folder().output(run) == W2
    assert f"start {W2}" in provider.calls
    until_off(desk.site, W2)

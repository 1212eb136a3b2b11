import json
import queue
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime

import av
import numpy as np
import pytest
from scipy.io import wavfile
from typer.testing import CliRunner

import medsys
from medsys.cli.app import app
from medsys.media.synthetic import write_clip
from medsys.messages import without_secrets
from medsys.watching import live, streams

PATIENCE_S = 60


def times(rows):
    return np.array([(row.start, row.end) for row in rows])


def test_a_stream_gives_its_files_rows_within_the_look_ahead(folder, expected, monkeypatch):
    model, add, delays_s = medsys.load(folder / "model"), live.LiveDetector.add, []

    def timed(detector, need, chunk):
        for row in add(detector, need, chunk):
            delays_s.append(chunk.end_s + need.context_s - row.end)
            yield row

    monkeypatch.setattr(live.LiveDetector, "add", timed)
    np.testing.assert_allclose(times(model.watch(folder / "0.wav")), expected, atol=1e-6)
    assert len(delays_s) > 5 and max(delays_s) <= live.look_ahead_s(model)


def test_an_event_at_the_very_end_is_whole(folder, tmp_path):
    rate_hz, samples = wavfile.read(folder / "0.wav")
    wavfile.write(path := tmp_path / "cut.wav", rate_hz, samples[: 25 * rate_hz])
    found = times(medsys.locate(folder / "model", path, jobs=1))
    assert found[-1, 1] > 24.5
    np.testing.assert_allclose(times(medsys.watch(folder / "model", path)), found, atol=1e-6)


def test_window_detectors_and_video_give_the_same_rows_too(folder, tmp_path):
    config = {"detectors": {"sound": {"feature": "log-mel"}}, "fusion": "mean"}
    model = medsys.train(folder / "labels.csv", config, complete=True, jobs=1)
    found = times(model.locate(folder / "0.wav", jobs=1))
    assert len(found) > 5
    np.testing.assert_allclose(times(model.watch(folder / "0.wav")), found, atol=1e-6)
    write_clip(video := tmp_path / "clip.mp4", "roll-beep", 0)
    [row] = model.watch(video, thresholds=0, clips=tmp_path / "clips", min_duration_s=0.1)
    with av.open(row.clip) as clip:
        assert len(list(clip.decode(video=0))) > 5 and clip.streams.audio


def test_an_interrupt_writes_the_open_event_and_the_command_gets_each_line(folder, tmp_path):
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    told = shlex.join([sys.executable, "-c", script, str(tmp_path / "$(told)")])
    command = [sys.executable, "-m", "medsys", "watch", folder / "model", "-", "--run", told]
    command += ["--clips", tmp_path / "clips"]
    rate_hz, samples = wavfile.read(folder / "0.wav")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        cut = round((60 - 38.6) * rate_hz) * samples.itemsize  # in the middle of a tone
        process.stdin.write((folder / "0.wav").read_bytes()[:-cut])
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(4)]
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    rows = list(map(json.loads, lines))
    assert process.returncode == 0
    assert [round(row["start"]) for row in rows][2:] == [19, 24, 30, 38]
    assert (tmp_path / "$(told)").read_bytes() == b"".join(lines)
    with av.open(rows[3]["clip"]) as clip:
        heard = np.hstack([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert 4.5 < len(heard) / rate_hz < 6


def test_a_machine_that_falls_behind_skips_and_says_so(folder, monkeypatch, caplog):
    add = live.LiveDetector.add

    def slow(*arguments):
        clock.append(time.monotonic() - real() + 25)  # each chunk of 10 s takes 25 s
        return add(*arguments)

    real, clock = time.monotonic, [0.0]
    monkeypatch.setattr(streams.time, "monotonic", lambda: real() + clock[-1])
    monkeypatch.setattr(live.LiveDetector, "add", slow)
    run, model = medsys.execution.run.Run(), medsys.load(folder / "model")
    watch = streams.Watch(run, model, live.Rules.of(model), None, None, threading.Event())
    connection = streams._Connection(
        watch, streams.Stream(str(folder / "0.wav")), "mic", time.time(), 0
    )
    assert 0 < len(list(connection.sightings(may_skip=True))) < 9
    assert "cannot keep up" in caplog.text


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:s3cret@cam/1", "RTSP://admin:a@s3cret/#?@cam/1",
        "rtsp:/admin:s3 s3cret@cam/1",
        "http://cam/1?user=admin&pwd=s3cret", "rtsp://cam/user=a&password=s3cret&channel=1",
    ],
)  # fmt: skip
def test_a_password_is_never_shown(address, folder):
    assert "cam/" in without_secrets(address) and "s3cret" not in without_secrets(address)
    result = CliRunner().invoke(app, ["detect", str(folder / "model"), address, "--jobs", "1"])
    assert "medsys watch" in str(result.exception) and "s3cret" not in str(result.exception)


def test_a_playlist_in_a_file_opens_no_address(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        part = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{part}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(medsys.MedsysError):
            list(medsys.watch(folder / "model", tmp_path / "a.m3u8"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def publish(address, samples, rate_hz, stop):
    """Send the sound over and over, ten times as fast as it plays, as a camera's G.711."""
    while not stop.wait(0.1):
        with (
            suppress(av.FFmpegError),
            av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as file,
        ):
            stream = file.add_stream("pcm_alaw", rate=rate_hz, layout="mono")
            for first in range(0, 10**9, 800):
                frame = av.AudioFrame.from_ndarray(
                    samples[None, first % len(samples) :][:, :800], "s16", "mono"
                )
                frame.sample_rate, frame.pts = rate_hz, first
                file.mux(stream.encode(frame))
                if stop.wait(80 / rate_hz):
                    return


@contextmanager
def rtsp_server(folder, port):
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    user = "[{user: me, pass: s3cret, permissions: [{action: publish}, {action: read}]}]"
    (folder / "server.yml").write_text(
        f"logLevel: error\n{off}rtspTransports: [tcp]\nrtspAddress: 127.0.0.1:{port}\n"
        f"authInternalUsers: {user}\npaths:\n  all_others:\n"
    )
    with subprocess.Popen(["mediamtx", "server.yml"], cwd=folder) as server:
        try:
            yield
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not installed")
def test_a_camera_that_dies_and_returns_leaves_a_gap(folder, tmp_path, caplog):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, stop, rows = f"rtsp://me:s3cret@127.0.0.1:{port}/mic", threading.Event(), queue.Queue()
    rate_hz, samples = wavfile.read(folder / "0.wav")
    samples = samples if samples.dtype == np.int16 else (32767 * samples).astype(np.int16)
    sightings = medsys.watch(folder / "model", address, clips=tmp_path / "clips", stop=stop)
    threads = [
        threading.Thread(target=publish, args=(address, samples, rate_hz, stop)),
        threading.Thread(target=lambda: [rows.put(row) for row in sightings]),
    ]
    try:
        for thread in threads:
            thread.start()
        with rtsp_server(tmp_path, port):
            first = rows.get(timeout=PATIENCE_S)
        time.sleep(1.5)
        while not rows.empty():
            rows.get()
        caplog.clear()
        with rtsp_server(tmp_path, port):
            second = rows.get(timeout=PATIENCE_S)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert "gap from" in caplog.text
    assert second.end - second.start == pytest.approx(0.8, abs=0.15)
    assert datetime.fromisoformat(second.start_time).tzinfo
    assert first.source == f"rtsp://127.0.0.1:{port}/mic" and first.clip
    assert "s3cret" not in caplog.text + first.json() + second.json()


def test_a_folders_files_are_read_once_each_across_restarts(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("medsys.watching.folders.QUIET_S", 0.5)
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "notes.wav").write_text("no sound")

    def read(count):
        stop, rows = threading.Event(), []
        for row in medsys.watch(folder / "model", inbox, clock="name", stop=stop, jobs=1):
            rows.append(row)
            if len(rows) == count:
                stop.set()
        return rows

    whole = (folder / "0.wav").read_bytes()
    (first := inbox / "20240501_050000.wav").write_bytes(whole[: len(whole) * 35 // 60])
    assert read(5)[0].start_time.startswith("2024-05-01T05:00:0")
    first.write_bytes(whole)  # the recorder had only paused
    assert [round(row.start) for row in read(4)] == [38, 44, 50, 56]
    (inbox / "20240501_060000.wav").write_bytes(whole)
    assert {row.start_time[:13] for row in read(9)} == {"2024-05-01T06"}

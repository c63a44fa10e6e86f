"""Sample payloads, and a decoder with one optional mapped device."""

import json
from zoneinfo import ZoneInfo

from pondcast.domain.devices import Device
from pondcast.domain.readings.clock_skew import correct_clock_skew
from pondcast.protocols.payloads.decoder import PayloadSource, decode_payload

NOW = 1799089200  # 2027-01-05 03:00 in Shanghai
CHIRPSTACK = {
    "time": "2027-01-04T19:00:00.775023242+00:00",
    "deviceInfo": {"devEui": "0101010101010101", "deviceName": "buoy"},
    "fCnt": 4,
    "data": "qg==",
    "object": {"DO": 4.2, "temperature": 29.5, "battery": 3.6},
}
THINGS_STACK = {
    "end_device_ids": {"device_id": "buoy", "application_ids": {"application_id": "ponds"}},
    "received_at": "2027-01-04T19:00:00.9Z",
    "uplink_message": {"frm_payload": "qg==", "decoded_payload": {"do": 4.2, "temperature": 29.5}},
}
THINGSBOARD = {"Buoy A": [{"ts": NOW * 1000, "values": {"do": 4.2, "temperature": 29.5}}]}
TASMOTA = {
    "Time": "2027-01-05T03:00:00",
    "DS18B20": {"Id": "01144A", "Temperature": 85.1},
    "ESP32": {"Temperature": 120},
    "EZODO": {"DisolvedOxygen": 4.2},
    "TempUnit": "F",
}


def decode_message(payload, subject="readings", zone="Asia/Shanghai", received_at=NOW + 30, **mapping):
    name = mapping.pop("name", None)
    devices = {name: Device(1, name, True, **{"pond": "7"} | mapping).validate()} if name else {}
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    source = PayloadSource(gateway="gw", subject=subject, zone=ZoneInfo(zone), devices=devices)
    result = decode_payload(source, payload, received_at)
    result.readings = correct_clock_skew(result.readings, received_at)
    return result

"""The sentences of notifications. An alert's placeholders are the keys of its evidence, and `where`."""

from pondcast.notifications.catalog import N_, Nn_

LEVELS = {
    "critical": N_("CRITICAL"),
    "warning": N_("Warning"),
    "cleared": N_("Cleared"),
}
TRENDS = {
    "falling": N_(", falling {rate:.1f} an hour"),
    "rising": N_(", rising {rate:.1f} an hour"),
    "steady": N_(", steady"),
}
QUANTITIES = {
    "do": N_("oxygen"),
    "do_pct": N_("oxygen saturation"),
    "water_temp": N_("water temperature"),
    "ph": N_("pH"),
}
# By kind, or by the type of a sensor fault, monitoring gap or command.
OPEN_ALERTS = {
    "low_do": N_("{where}: oxygen is {value:.2f} mg/L at {time}{trend}."),
    "low_do_forecast": N_(
        "{where}: oxygen may fall under {threshold:g} mg/L at about {expected_at}; the low is expected near "
        "{expected_low:.1f}. It is {value:.1f} at {time}{trend}."
    ),
    "falling_do": N_(
        "{where}: oxygen is {value:.1f} mg/L at {time}{trend}, and would reach {threshold:g} at about {expected_at}."
    ),
    "low_ph": N_("{where}: pH is low, {value:.2f} at {time}{trend}."),
    "high_ph": N_("{where}: pH is high, {value:.2f} at {time}{trend}."),
    "low_temp": N_("{where}: the water is cold, {value:.1f} °C at {time}{trend}."),
    "high_temp": N_("{where}: the water is hot, {value:.1f} °C at {time}{trend}."),
    "high_nh3": N_("{where}: un-ionised ammonia is {value:.2f} mg/L at {time}{trend}."),
    "silent": N_("{where}: no reading since {day_time}."),
    "impossible": N_("{where}: the probe gives an impossible {quantity} of {value:g} at {time}."),
    "stuck": N_("{where}: {quantity} has stayed at {value:g} for hours, up to {time}."),
    "erratic": N_(
        "{where}: {quantity} jumps up and down, so the probe cannot be trusted ({value:g} at {time})."
    ),
    "intermittent": N_("{where}: the probe often gives an impossible {quantity} of {value:g}, up to {time}."),
    "unit": N_(
        "{where}: the probe's {value:g} at {time} looks like % saturation, not mg/L, so oxygen may be low. "
        "Set its unit; or, if it is right, stop watching the probe to reset it."
    ),
    "no_probe": N_("{where}: no probe watches its oxygen. Connect one, or mark the pond as empty."),
    "no_value": N_("{where}: no valid oxygen reading is arriving, so a low would raise no alarm."),
    "unconfirmed_on": N_("{where}: {actuator} has not confirmed that it runs, since {time}."),
    "unconfirmed_off": N_("{where}: {actuator} has not confirmed that it is off, since {time}."),
}
SILENT_GATEWAY = Nn_(
    "Gateway {gateway} has sent nothing since {day_time}; {count} pond is unwatched.",
    "Gateway {gateway} has sent nothing since {day_time}; {count} ponds are unwatched.",
)
SAFE_PONDS = Nn_("{count} pond looks safe tonight.", "{count} ponds look safe tonight.")
CLEARED_ALERTS = {
    "low_do": N_("{where}: oxygen is back at {value:.1f} mg/L at {time}."),
    "low_do_forecast": N_("{where}: a low is no longer expected."),
    "falling_do": N_("{where}: oxygen has stopped falling fast."),
    "low_ph": N_("{where}: pH is back at {value:.2f} at {time}."),
    "high_ph": N_("{where}: pH is back at {value:.2f} at {time}."),
    "low_temp": N_("{where}: the water is back at {value:.1f} °C at {time}."),
    "high_temp": N_("{where}: the water is back at {value:.1f} °C at {time}."),
    "high_nh3": N_("{where}: un-ionised ammonia is back at {value:.2f} mg/L at {time}."),
    "silent": N_("{where}: readings are coming again."),
    "silent_gateway": N_("Gateway {gateway} is sending again."),
    "sensor_fault": N_("{where}: the probe works again."),
    "unconfirmed_command": N_("{where}: {actuator} no longer awaits an answer."),
}
# By the reason for which an alert was closed without a recovery.
CLOSED_ALERTS = {
    "empty": N_("{where}: closed, since the pond is empty."),
    "removed": N_("{where}: closed, since its source was removed."),
}
ADVICE = {
    "low_do": N_("Start the aerators now, and stop feeding."),
    "low_do_forecast": N_("Have the aerators running before then, and feed less."),
    "falling_do": N_("Start the aerators, and check the pond."),
    "low_ph": N_("Check pH by hand; if it is right, add lime."),
    "high_ph": N_("Check pH by hand; feed less and exchange water."),
    "low_temp": N_("Feed less, and deepen or warm the pond."),
    "high_temp": N_("Mix the water, add cooler water and feed less."),
    "high_nh3": N_("Stop feeding, aerate and exchange water."),
    "silent": N_("Check the power and the aerators first, then the probe and its link."),
    "sensor_fault": N_("Measure by hand, and clean or replace the probe."),
    "unconfirmed_command": N_("Go and switch it by hand."),
}
OUTAGE = {
    "critical": N_(
        "pondcast cannot use its database, so most alarms do not work. "
        "Check the ponds by hand, and have the server's disk and database checked."
    ),
    "cleared": N_("pondcast can use its database again, and alarms work."),
}

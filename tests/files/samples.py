"""Invented files, as people, spreadsheets and loggers save them."""

import csv
import io

from testkit.files import build_workbook

HEADER, FIRST, SECOND = "pond,time,do,temp", "7,2025-03-14 06:00,3.5,27.25", "7,2025-03-14 18:30,9.1,29.5"
PLAIN_CSV = f"{HEADER}\n{FIRST}\n{SECOND}\n"
EXPECTED_ROWS = [
    ("7", "", "2025-03-14T06:00:00+05:30", {"do": 3.5, "water_temp": 27.25}),
    ("7", "", "2025-03-14T18:30:00+05:30", {"do": 9.1, "water_temp": 29.5}),
]


def rewrite_csv(text, **dialect):
    csv.writer(saved := io.StringIO(), **dialect).writerows(csv.reader(io.StringIO(text)))
    return saved.getvalue()


# Each contains EXPECTED_ROWS.
TEXT_FORMATS = {
    "clean": PLAIN_CSV,
    "Windows line ends": PLAIN_CSV.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN_CSV.replace("\n", "\r"),
    "no last line end": PLAIN_CSV.rstrip(),
    "semicolons and decimal commas": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": rewrite_csv(PLAIN_CSV, quoting=csv.QUOTE_ALL).replace(".", ","),
    "commas in headings between semicolons": PLAIN_CSV.replace(",", ";").replace(
        "do;temp", "DO, mg/L;Temp, °C"
    ),
    "tabs": PLAIN_CSV.replace(",", "\t"),
    "bars": PLAIN_CSV.replace(",", " | "),
    "a Markdown table": "|pond|time|do|temp|\n|--|--|--|--|\n" + f"|{FIRST}|\n|{SECOND}|".replace(",", "|"),
    "spaces": "pond  date time  do temp\n7  2025-03-14 06:00  3.5 27.25\n7  2025-03-14 18:30  9.1 29.5\n",
    "a space after each comma": PLAIN_CSV.replace(",", ", "),
    "capitals": PLAIN_CSV.upper(),
    "a title": f"Oxygen and temperature over time\nExported,2025-04-01 09:00 UTC\n\n{PLAIN_CSV}",
    "settings that name a quantity": f"Parameter,DO\nStart,2025-03-14 06:00\nInterval,15\n{PLAIN_CSV}",
    "a row of units": f"{HEADER}\n,,mg/L,°C\n{FIRST}\n{SECOND}\n",
    "a row of groups": f",,Water,\n{PLAIN_CSV}",
    "a header in two languages": f"{HEADER}\n池塘,时间,溶解氧,水温\n{FIRST}\n{SECOND}\n",
    "empty rows": f"\n{HEADER}\n\n{FIRST}\n,,,\n  \n{SECOND}\n,,,\n\n",
    "a repeated header": f"{HEADER}\n{FIRST}\n\ufeff{HEADER}\n{SECOND}\n",
    "a second header in another order": f"{HEADER}\n{FIRST}\ntemp,do,pond,time\n29.5,9.1,7,2025-03-14 18:30\n",
    "a second header in other units": f"{HEADER}\n{FIRST}\n{HEADER} (F)\n7,2025-03-14 18:30,9.1,85.1\n",
    "totals": f"{PLAIN_CSV}Average,,6.3,28.4\n",
    "a comma after each row": f"{HEADER}\n{FIRST},\n{SECOND},\n",
    "a note of two lines": f'{HEADER},note\n{FIRST},"cloudy,\nno wind"\n{SECOND}\n',
    "an inch mark": f'{HEADER},note\n{FIRST},probe at 12" depth\n{SECOND},\n',
    "the date on a day's first row only": "pond,date,time,do,temp\n7,14/3/2025,6:00,3.5,27.25\n7,,18:30,9.1,29.5",
    "cells kept as text": PLAIN_CSV.replace("2025-03-14 06:00", '="2025-03-14 06:00"'),
    "Chinese commas": PLAIN_CSV.replace(",", "，"),
    "newest first": f"{HEADER}\n{SECOND}\n{FIRST}\n",
    "a repeated row": PLAIN_CSV + FIRST,
    "units in the cells": PLAIN_CSV.replace("3.5,27.25", "3.5 mg/L,81.05°F"),
    "full-width digits": PLAIN_CSV.replace("3.5", "３．５").replace("06:00", "０６：００"),
    "ponds saved as decimals": PLAIN_CSV.replace("7,2025", "7.0,2025"),
    "a value in each row": "time,pond,parameter,value,unit\n2025-03-14 06:00,7,DO,3.5,mg/L\n"
    "2025-03-14 06:00,7,Temperature,81.05,F\n2025-03-14 06:00,7,Battery,3.3,V\n"
    "2025-03-14 18:30,7,DO,9.1,mg/L\n2025-03-14 18:30,7,Temperature,29.5,C\n",
    "the pond in a title": "Pond: 7\ntime,do,temp\n" + f"{FIRST[2:]}\n{SECOND[2:]}\n",
}


# Each contains DO 4.5 and 25 °C at 2025-03-14 13:00 UTC.
LOGGER_EXPORTS = {
    "hobo.csv": '\ufeffPlot Title: EAST,,,\n"Date Time, GMT-04:00","DO conc, mg/L (LGR S/N: 1000001)",'
    '"DO Adj Conc, mg/L (LGR S/N: 1000001)","Temp, °F (LGR S/N: 1000001)"\n'
    "03/14/25 09:00:00 AM,4.5,4.4,77\n",
    "hobo-events.csv": '#,"Date Time, GMT+00:00","DO conc, mg/L","Temp, °C",Stopped (LGR S/N: 1000001)\n'
    "1,2025-03-14 13:00,4.5,25,\n2,2025-03-14 13:05,,,Logged\n",
    "minidot.txt": "7450-100001\nOS REV: 2.0 Sensor Cal: 1700000000\n"
    "Time (sec),  BV (Volts),  T (deg C),  DO (mg/l),  Q ()\n1741957200,+3.5,+25.000, +4.500,+0.99\n",
    "korexo-utf16.csv": (
        "sep=,\r\nFILE CREATED:,3/20/2025 1:00:00 PM\r\n\r\n,,MEAN VALUE:,4.5,25\r\n"
        "Date (MM/DD/YYYY),Time (HH:mm:ss),Time (Fract. Sec),ODO mg/L,Temp °C,Pressure psi a,pH mV\r\n"
        "3/14/2025,18:30:00,0.0,4.5,25,1.5,-30\r\n"
    ).encode("utf-16"),
    "hydrovu.csv": '"Location Name = East"\n"Time shown in UTC"\n""\n'
    '"Date Time","DO (mg/L)","Temperature (C)"\n"2025-03-14 13:00:00.000","4.5","25.0"\n',
    "monitor-ist.csv": "Date/Time (IST),DO (mg/L),Temperature (°C),QC_Flag_DateTime,QC_Flag_DO\r\n"
    "2025-03-14 18:30:00,4.5,25,,DO_jump_>2\r\n",
    "campbell.dat": '"TOA5","East","CR1000"\n"TIMESTAMP","RECORD","DO_Avg","WTemp_Avg"\n'
    '"TS","RN","mg/L","Deg F"\n"","","Avg","Avg"\n"2025-03-14 18:30:00",1,4.5,77\n',
    "influxdb.csv": "#default,_result,,,,\n,result,_start,_time,_value,_field\n"
    ",,2025-03-01T00:00:00Z,2025-03-14T13:00:00Z,4.5,do\n,,2025-03-01T00:00:00Z,2025-03-14T13:00:00Z,25,temp\n",
    "home-assistant.csv": "entity_id,state,last_changed\nsensor.pond_do,4.5,2025-03-14T13:00:00.000Z\n"
    "sensor.pond_temperature,25,2025-03-14T13:00:00.000Z\n",
    "database.csv": "TimeUTC,DO,Temp\n14-MAR-25 01.00.00.000000 PM,4.5,25\n",
    "thai.csv": "วันที่,เวลา,DO,อุณหภูมิ\n14/03/2568,18:30,4.5,25\n",
    "access.csv": "Date,Time,DO,Temp\n2025-03-14 00:00:00,1899-12-30 18:30:00,4.5,25\n",
    "farm.xlsx": build_workbook(
        {
            "水質": [
                ["輸入時間", "PH水溫(°C)", "水溫(°C)", "溶氧(mg/L)"],
                ["2025-03-14T13:00:00.000Z", 26, 25, 4.5],
            ]
        }
    ),
}
# Its date order is ambiguous.
MANUAL_LOG = "Date,DO,Temp °F,Notes\n01/02/2025 06:00,3.5,77,calm\n02/02/2025 06:00,4.5,86,\nTotal,8,163,\n"
UNKNOWN_OXYGEN_CSV = "time,pH,Oxygen east\n2025-02-01 06:00,7.5,1.2\n"

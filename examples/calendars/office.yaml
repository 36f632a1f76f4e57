# The hours in which workflows/incident.yaml counts. `hooke apply examples/calendars examples/workflows` stores both.
kind: calendar
name: office
zone: Europe/Berlin
hours:
  mon: [09:00-17:00]
  tue: [09:00-17:00]
  wed: [09:00-17:00]
  thu: [09:00-17:00]
  fri: [09:00-17:00]
holidays: [2027-12-24]

"""Points that have to be asked for, over BACnet/IP and Modbus TCP."""
